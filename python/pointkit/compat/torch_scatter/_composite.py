import torch
from torch import Tensor

from pointkit._errors import error
from pointkit.compat._shared.errors import speaks_as
from pointkit.compat.torch_scatter._layout import Layout
from pointkit.compat.torch_scatter._scatter import layout_for


def _wide(src: Tensor) -> Tensor:
    """Sums and counts overflow in half types."""
    return src.float() if src.dtype in (torch.float16, torch.bfloat16) else src


def _peaks(layout: Layout, src: Tensor) -> Tensor:
    """To subtract before an exponential. The result does not depend on them."""
    if not src.is_floating_point():
        raise error(ValueError, "scatter", f"src must be floats, but is {src.dtype}")
    return _wide(layout.reduce(src.detach(), "max")).nan_to_num(torch.nan, torch.inf, 0.0)


@speaks_as(values="src")
def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax over the entries that share an index."""
    layout = Layout(src, index, dim, dim_size)
    powers = (src - layout.spread(_peaks(layout, src))).exp()
    return (powers / layout.spread(layout.reduce(powers, "sum"))).to(src.dtype)


@speaks_as(values="src")
def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """Its logarithm."""
    layout = Layout(src, index, dim, dim_size)
    shifted = src - layout.spread(_peaks(layout, src))
    logs = (layout.reduce(shifted.exp(), "sum") + eps).log()
    return (shifted - layout.spread(logs)).to(src.dtype)


@speaks_as(values="src")
def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """The logarithm of the sum of their exponentials, and of `out`'s. It is 0 without entries."""
    layout = layout_for(src, index, dim, out, dim_size)
    peaks = _peaks(layout, src)
    sums = layout.reduce((src - layout.spread(peaks)).exp(), "sum")
    logs = ((sums + eps).log() + peaks).masked_fill(sums == 0, -torch.inf)
    if out is None:
        return logs.masked_fill(layout.counts() == 0, 0).to(src.dtype)
    return out.copy_(_wide(out.clone()).logaddexp(logs))


@speaks_as(values="src")
def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Their standard deviation. As in the original, 1e-6 is added to each count."""
    layout = layout_for(src, index, dim, out, dim_size)
    counts, wide = layout.counts(), _wide(src)
    means = layout.reduce(wide, "sum") / counts.clamp(min=1)
    squares = layout.reduce((wide - layout.spread(means)).square(), "sum")
    if out is not None:  # it is added in, and is left with the sum
        squares = squares + out
        out.copy_(squares)
    variances = squares / ((counts - int(unbiased)).clamp(min=1).to(squares.dtype) + 1e-6)
    # As in `torch.std`, the slope at 0 counts as 0.
    is_constant = variances == 0
    found = variances.masked_fill(is_constant, 1).sqrt().masked_fill(is_constant, 0)
    return found.to(src.dtype) if src.is_floating_point() else found
