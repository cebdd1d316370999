"""How PyTorch sees these operators: their derivatives, and what autocast widens."""

from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch_register import Gradients, register, register_result
from pointkit._ops.gather.gradients import (
    WeightedGradients,
    _gather_points_grad,
    _group_points_grad,
    _weighted_gather_grad,
)
from pointkit._ops.gather.group_points import (
    Grouped,
    _gather_points,
    _group_points,
    _query_and_group,
    _weighted_gather,
)
from pointkit._ops.gather.stack_group_points import _stack_group_points, _stack_group_points_grad

_LAYOUT = "idx query_counts point_counts"


def _options(saved: Any) -> tuple[Any, ...]:
    return saved.query_counts, saved.point_counts, saved.channels_first, False


def _scatter(saved: Any, grad: Tensor, idx: Tensor, first_channel: int | None = None) -> Tensor:
    shape = list(saved.shapes["features"])
    scattered: Tensor = _group_points_grad.run(grad, idx, *_options(saved), shape, first_channel)[0]
    return scattered


def _gather_backward(saved: Any, grad: Tensor) -> Gradients:
    num_points = saved.shapes["features"][-1 if saved.channels_first else -2]
    return {"features": _gather_points_grad.run(grad, saved.idx, *_options(saved), num_points)[0]}


def _group_backward(saved: Any, grad: Tensor) -> Gradients:
    return {"features": _scatter(saved, grad, saved.idx)}


def _weighted_backward(saved: Any, grad: Tensor) -> Gradients:
    wanted = "features" in saved.wants, "weights" in saved.wants
    found = _weighted_gather_grad.run(
        saved.features, saved.idx, *_options(saved), saved.weights, grad, *wanted
    )
    return {"features": found[0], "weights": found[1]}


def _lost_queries(saved: Any) -> Tensor:
    lost: Tensor = ~saved.query.isfinite().all(-1, keepdim=True)
    if lost.ndim == 3 and saved.query_counts is not None:
        # Padding gathers zeros. Copying counts from the host to compare with them would wait.
        ones = saved.query.new_ones(lost.shape[0], 1, 1)
        first = lost.new_zeros(lost.shape[:2], dtype=torch.int32)
        lost &= _gather_points.run(ones, first, saved.query_counts, None, False, False)[0] > 0
    return lost


def _fused_backward(saved: Any, grad: Tensor) -> Gradients:
    query, first_hits = saved.query, saved.idx[..., :1]
    hits = saved.idx.where(saved.idx >= 0, first_hits)
    dims = query.shape[-1]
    found = {}
    if "features" in saved.wants:
        found["features"] = _scatter(saved, grad, hits, dims)
    if not saved.wants & {"query", "points"}:
        return found

    # As (..., M, D, k), and wide enough to add up.
    offsets = grad[:, :dims].transpose(1, 2) if saved.channels_first else grad[..., :dims, :]
    is_double = torch.float64 in (grad.dtype, query.dtype, saved.points.dtype)
    wide = torch.float64 if is_double else torch.float32
    offsets = offsets.to(wide) / (saved.radius if saved.normalize else 1)
    if "points" in saved.wants:
        counts, shape = (saved.query_counts, saved.point_counts), list(saved.shapes["points"])
        (found["points"],) = _group_points_grad.run(offsets, hits, *counts, False, False, shape, 0)
    if "query" in saved.wants:
        # Each query gathers itself, which adds its slots in a fixed order.
        own = torch.arange(query.shape[-2], device=query.device)[:, None].where(hits >= 0, -1)
        (total,) = _group_points_grad.run(
            -offsets, own, None, None, False, False, list(query.shape), 0
        )
        found["query"] = total.masked_fill_(_lost_queries(saved), torch.nan)
    return found


register(_gather_points, backward=_gather_backward, saves=_LAYOUT)
register(_group_points, backward=_group_backward, saves=_LAYOUT)
register(_gather_points_grad)
register(_group_points_grad)
register(_weighted_gather, backward=_weighted_backward, saves=f"{_LAYOUT} features weights")
register(_weighted_gather_grad, through="grad_features grad_weights")
register(_query_and_group, backward=_fused_backward, saves=f"{_LAYOUT} query points")
register_result(Grouped)
register_result(WeightedGradients)


_STACKS = "features_batch_cnt indices indices_batch_cnt"


def _stack_layout(saved: Any) -> list[Tensor]:
    return [getattr(saved, name) for name in _STACKS.split()]


def _stack_scatter(saved: Any, grad: Tensor) -> Gradients:
    (scattered,) = _stack_group_points_grad.run(
        grad, *_stack_layout(saved), False, saved.shapes["features"][0]
    )
    return {"features": scattered}


def _stack_gather(saved: Any, grad: Tensor) -> Gradients:
    return {"grad_y": _stack_group_points.run(grad, *_stack_layout(saved), False)[0]}


register(_stack_group_points, backward=_stack_scatter, saves=_STACKS)
register(_stack_group_points_grad, backward=_stack_gather, saves=_STACKS)
