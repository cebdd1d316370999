from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch.autograd import is_in_forward_mode
from pointkit.compat._shared.errors import speaks_as
from pointkit.compat.torch_scatter._layout import Layout, broadcast

_NAMES = {"values": "src", "idx": "index", "size": "dim_size"}


def layout_for(src: Tensor, index: Tensor, dim: int, out: Tensor | None, size: Any) -> Layout:
    layout = Layout(src, index, dim, size if out is None else out.shape[dim])
    if out is not None and [*out.movedim(dim, 0).shape[1:]] != layout.others:
        raise ValueError(
            f"scatter: out {tuple(out.shape)} must be like src {tuple(src.shape)} but along dim"
        )
    return layout


def check_reduce(function: str, reduce: str, *more: str) -> None:
    known = "sum", "add", "mean", "min", "max", *more
    if reduce not in known:
        raise ValueError(f"{function}: reduce must be one of {known}, but is {reduce!r}")


def summed(layout: Layout, src: Tensor, out: Tensor | None, is_sorted: bool = False) -> Tensor:
    sums = layout.reduce(src, "sum", is_sorted)
    return sums if out is None else out.add_(sums)


def averaged(layout: Layout, src: Tensor, out: Tensor | None, is_segments: bool = False) -> Tensor:
    """What is in `out` is added in. Integers round down, or in segments towards 0."""
    if out is None and src.is_floating_point():
        return layout.reduce(src, "mean", is_segments)
    if out is not None and src.dtype in (torch.float16, torch.bfloat16):  # their sums overflow
        return out.copy_(averaged(layout, src.float(), out.float(), is_segments))
    rounding = None if src.is_floating_point() else "trunc" if is_segments else "floor"
    sums = summed(layout, src, out, is_segments)
    return sums.copy_(sums.div(layout.counts().clamp(min=1), rounding_mode=rounding))


def extreme(
    layout: Layout, src: Tensor, reduce: str, out: Tensor | None, is_sorted: bool = False
) -> tuple[Tensor, Tensor]:
    """What is in `out` competes, and wins a tie."""
    values, places = layout.extreme(src, reduce, is_sorted)
    if out is None:
        return values, places
    wins = (values > out if reduce == "max" else values < out) & (places < layout.count)
    return out.copy_(values.where(wins, out)), places.where(wins, layout.count)


def reduced(
    layout: Layout, src: Tensor, reduce: str, out: Tensor | None, is_segments: bool = False
) -> Tensor:
    if reduce in ("sum", "add"):
        return summed(layout, src, out, is_segments)
    if reduce == "mean":
        return averaged(layout, src, out, is_segments)
    if out is None:
        return layout.reduce(src, reduce, is_segments)
    return extreme(layout, src, reduce, out, is_segments)[0]


@speaks_as(**_NAMES)
def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Adds up the entries that share an index along `dim`, on top of `out`."""
    return summed(layout_for(src, index, dim, out, dim_size), src, out)


@speaks_as(**_NAMES)
def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Their mean, or 0 where there are none."""
    return averaged(layout_for(src, index, dim, out, dim_size), src, out)


@speaks_as(**_NAMES)
def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Their maximum, or 0; and its place along `dim`, or that axis' length."""
    return extreme(layout_for(src, index, dim, out, dim_size), src, "max", out)


@speaks_as(**_NAMES)
def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """As `scatter_max`."""
    return extreme(layout_for(src, index, dim, out, dim_size), src, "min", out)


@speaks_as(**_NAMES)
def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Their product, or 1. PyTorch computes it."""
    if is_in_forward_mode(torch.empty(0)):
        raise NotImplementedError(
            "scatter_mul has no forward mode, where PyTorch's product gives 0"
        )
    shape = list(src.shape)
    shape[dim] = layout_for(src, index, dim, out, dim_size).size
    products = src.new_ones(shape).scatter_reduce(
        dim, broadcast(index, src, dim).long(), src, "prod"
    )
    return products if out is None else out.mul_(products)


scatter_add = scatter_sum


@speaks_as(**_NAMES)
def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Any of those, without the places."""
    check_reduce("scatter", reduce, "mul")
    if reduce == "mul":
        return scatter_mul(src, index, dim, out, dim_size)
    return reduced(layout_for(src, index, dim, out, dim_size), src, reduce, out)
