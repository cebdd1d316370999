"""The gradients of the gathers, and the derivatives of both."""

from typing import Any, NamedTuple

from pointkit._calls.arguments import flag, number, size
from pointkit._calls.derivatives import (
    Call,
    Derivative,
    Gradient,
    Tangent,
    gradient_at_tangents,
    multilinear,
    run,
)
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices, OptionalCounts, Tensor, shape_of, torch
from pointkit._calls.vmap import AsClouds, Form, as_queries, shape_grows
from pointkit._errors import argument_error
from pointkit._ops.gather.group_points import (
    _gather_points,
    _group_points,
    _query_and_group,
    _weighted_gather,
)
from pointkit._ops.gather.slots import Slots

_gather_points_grad = Operator("gather_points_grad")
_group_points_grad = Operator("group_points_grad")
_weighted_gather_grad = Operator("weighted_gather_grad")
_query_and_group_grad = Operator("query_and_group_grad")


@result
class WeightedGradients(NamedTuple):
    grad_features: Array
    grad_weights: Array


@result
class GroupedGradients(NamedTuple):
    grad_query: Array
    grad_points: Array
    grad_features: Array


def gather_points_grad(
    grad_y: Array,
    idx: Indices,
    num_points: int,
    *,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """The gradient of `gather_points`. The arguments are those of `group_points_grad`."""
    layout = query_counts, point_counts, channels_first, check_indices
    return _gather_points_grad(grad_y, idx, *layout, num_points)[0]


def group_points_grad(
    grad_y: Array,
    idx: Indices,
    num_points: int,
    *,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """The gradient of `group_points`: each row of `grad_y` is added to the row that it came from.

    Args:
        grad_y: floats in the shape of that result.
        num_points: the N of its features, (N, C), (B, N, C) or (B, C, N).
    """
    rows, given = size("group_points_grad", "num_points", num_points), shape_of(grad_y)
    is_first = flag("group_points_grad", "channels_first", channels_first)
    shape = [*given[:2], rows] if is_first else [*given[:-3], rows, *given[-1:]]
    layout = query_counts, point_counts, channels_first, check_indices
    return _group_points_grad(grad_y, idx, *layout, shape, None)[0]


def weighted_gather_grad(
    features: Array,
    idx: Indices,
    weights: Array,
    grad_y: Array,
    *,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> WeightedGradients:
    """The gradients of `weighted_gather`. `grad_y` has the shape and dtype of its result.

    Returns:
        `grad_features` and `grad_weights`.
    """
    layout = query_counts, point_counts, channels_first, check_indices
    return WeightedGradients(
        *_weighted_gather_grad(features, idx, *layout, weights, grad_y, True, True)
    )


def query_and_group_grad(
    query: Array,
    points: Array,
    idx: Indices,
    grad_grouped: Array,
    *,
    unit: float = 1.0,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> GroupedGradients:
    """The gradients of `query_and_group`. That of a query that is not finite is NaN.

    Args:
        idx: as that function returned it.
        grad_grouped: in the shape and dtype of its `grouped`.
        unit: what the offsets were divided by: the radius, if they were normalized.

    Returns:
        `grad_query`, `grad_points` and `grad_features`.
    """
    if not number("query_and_group_grad", "unit", unit) > 0:
        raise argument_error(
            ValueError, "query_and_group_grad", "unit", f"must be positive, but is {unit}"
        )
    clouds = query, points, query_counts, point_counts, channels_first, check_indices
    return GroupedGradients(
        *_query_and_group_grad(*clouds, idx, grad_grouped, unit, True, True, True)
    )


def _num_points(call: Call) -> dict[str, Any]:
    return {"num_points": call.features.shape[-1 if call.channels_first else -2]}


def _more_points(call: Call, examples: int, form: Form) -> dict[str, Any]:
    return {"num_points": call.num_points * examples} if form == "stacked" else {}


_GATHER = Gradient(
    _gather_points_grad, "features", "grad_y", multilinear(_gather_points, "features")
)
_gather_points.torch = TorchRules(
    Derivative(_GATHER, "y", given=_num_points), vmap=[as_queries("idx", 1), AsClouds("features")]
)
_gather_points_grad.torch = TorchRules(_GATHER, vmap=[AsClouds("idx", 1, _more_points)])


def _group_jvp(call: Call, features: Tensor) -> tuple[Tensor, ...]:
    if call.first_channel is not None:  # only programs exported by release 0.1.0 give one
        raise NotImplementedError("group_points_grad has no derivative with a first_channel")
    return run(_group_points, call, features=features)


def _features_shape(call: Call) -> dict[str, Any]:
    return {"features_shape": list(call.features.shape), "first_channel": None}


_GROUP = Gradient(_group_points_grad, "features", "grad_y", _group_jvp)
_group_points.torch = TorchRules(
    Derivative(_GROUP, "y", given=_features_shape), vmap=[as_queries("idx"), AsClouds("features")]
)
_group_points_grad.torch = TorchRules(
    _GROUP, vmap=[AsClouds("idx", 2, shape_grows("features_shape"))]
)

_WEIGHTED = Gradient(
    _weighted_gather_grad,
    "features weights",
    "grad_y",
    multilinear(_weighted_gather, "features weights"),
    gradient_at_tangents(_weighted_gather_grad, "features weights"),
)
_weighted_gather.torch = TorchRules(
    Derivative(_WEIGHTED, "y"), vmap=[as_queries("idx weights"), AsClouds("features")]
)
_weighted_gather_grad.torch = TorchRules(
    _WEIGHTED, vmap=[as_queries("idx weights grad_y", unless="for_features"), AsClouds("features")]
)


def _fused_jvp(call: Call, query: Tangent, points: Tangent, features: Tangent) -> list[Tensor]:
    clouds, counts = (call.query, call.points), (call.query_counts, call.point_counts)
    is_hit = Slots(*clouds, call.idx, *counts).is_hit[..., 0]
    hits = call.idx.where(is_hit, call.idx[..., :1])
    axis, dims = 1 if call.channels_first else -2, call.query.shape[-1]
    shape = list(call.cotangent_shapes[0])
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
    is_non_finite = is_query & ~call.query.isfinite().all(-1)[..., None, None]
    offsets = offsets.masked_fill(is_non_finite, torch.nan)
    return [torch.cat([offsets.movedim(-1, axis), channels], axis)]


_FUSED = Gradient(_query_and_group_grad, "query points features", "grad_grouped", _fused_jvp)
_query_and_group.torch = TorchRules(
    Derivative(_FUSED, "grouped", given=lambda c: {"unit": c.radius if c.normalize else 1.0}),
    vmap=[as_queries("query"), AsClouds("query")],
)
_query_and_group_grad.torch = TorchRules(
    _FUSED,
    vmap=[
        as_queries("query idx grad_grouped", unless="for_points for_features"),
        AsClouds("query"),
    ],
)
