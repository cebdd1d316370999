"""How PyTorch sees these operators: their derivatives, vmap and autocast."""

from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch_derivatives import (
    Call,
    Derivative,
    Gradient,
    Move,
    at_the_moves,
    multilinear,
    run,
)
from pointkit._calls.torch_register import register, register_result
from pointkit._calls.torch_vmap import AsClouds, Form, as_queries, shape_grows
from pointkit._ops.gather.gradients import (
    GroupedGradients,
    WeightedGradients,
    _gather_points_grad,
    _group_points_grad,
    _query_and_group_grad,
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
from pointkit._ops.gather.torch_slots import Slots


def _num_points(call: Call) -> dict[str, Any]:
    return {"num_points": call.features.shape[-1 if call.channels_first else -2]}


def _more_points(call: Call, size: int, form: Form) -> dict[str, Any]:
    return {"num_points": call.num_points * size} if form == "stacked" else {}


_GATHER = Gradient(
    _gather_points_grad, "features", "grad_y", multilinear(_gather_points, "features")
)
register(
    _gather_points,
    Derivative(_GATHER, "y", given=_num_points),
    as_queries("idx", 1),
    AsClouds("features"),
)
register(_gather_points_grad, _GATHER, AsClouds("idx", 1, _more_points))


def _group_tangent(call: Call, features: Tensor) -> tuple[Tensor, ...]:
    if call.first_channel is not None:  # only programs exported by release 0.1.0 give one
        raise NotImplementedError("group_points_grad has no derivative with a first_channel")
    return run(_group_points, call, features=features)


def _features_shape(call: Call) -> dict[str, Any]:
    return {"features_shape": list(call.features.shape), "first_channel": None}


_GROUP = Gradient(_group_points_grad, "features", "grad_y", _group_tangent)
register(
    _group_points,
    Derivative(_GROUP, "y", given=_features_shape),
    as_queries("idx"),
    AsClouds("features"),
)
register(_group_points_grad, _GROUP, AsClouds("idx", 2, shape_grows("features_shape")))

_WEIGHTED = Gradient(
    _weighted_gather_grad,
    "features weights",
    "grad_y",
    multilinear(_weighted_gather, "features weights"),
    at_the_moves(_weighted_gather_grad, "features weights"),
)
register(
    _weighted_gather, Derivative(_WEIGHTED, "y"), as_queries("idx weights"), AsClouds("features")
)
register(
    _weighted_gather_grad,
    _WEIGHTED,
    as_queries("idx weights grad_y", unless="for_features"),
    AsClouds("features"),
)
register_result(WeightedGradients)


def _fused_tangent(call: Call, query: Move, points: Move, features: Move) -> list[Tensor]:
    clouds, counts = (call.query, call.points), (call.query_counts, call.point_counts)
    is_hit = Slots(*clouds, call.idx, *counts).is_hit[..., 0]
    hits = call.idx.where(is_hit, call.idx[..., :1])
    axis, dims = 1 if call.channels_first else -2, call.query.shape[-1]
    shape = list(call.seed_shapes[0])
    shape[axis] -= dims
    if features is None:
        channels = torch.zeros(shape, dtype=call.query.dtype, device=call.query.device)
    else:
        channels = run(_group_points, call, features=features, idx=hits)[0]
        channels = channels if call.channels_first else channels.movedim(-1, axis)
    if query is None and points is None:
        query = torch.zeros_like(call.query)
    offsets = Slots(*clouds, hits, *counts).offsets(query, points) / call.unit
    is_query = Slots(*clouds, torch.zeros_like(hits[..., :1]), *counts).is_hit
    is_lost = is_query & ~call.query.isfinite().all(-1)[..., None, None]
    offsets = offsets.masked_fill(is_lost, torch.nan)
    return [torch.cat([offsets.movedim(-1, axis), channels], axis)]


_FUSED = Gradient(_query_and_group_grad, "query points features", "grad_grouped", _fused_tangent)
register(
    _query_and_group,
    Derivative(_FUSED, "grouped", given=lambda c: {"unit": c.radius if c.normalize else 1.0}),
    as_queries("query"),
    AsClouds("query"),
)
register(
    _query_and_group_grad,
    _FUSED,
    as_queries("query idx grad_grouped", unless="for_points for_features"),
    AsClouds("query"),
)
register_result(Grouped)
register_result(GroupedGradients)

_STACK = Gradient(
    _stack_group_points_grad, "features", "grad_y", multilinear(_stack_group_points, "features")
)
register(
    _stack_group_points,
    Derivative(_STACK, "y", given=lambda call: {"feature_rows": call.features.shape[0]}),
    as_queries("indices", counts="indices_batch_cnt"),
    AsClouds("indices"),
)
register(
    _stack_group_points_grad,
    _STACK,
    AsClouds("indices", 2, lambda call, size, _: {"feature_rows": call.feature_rows * size}),
)
