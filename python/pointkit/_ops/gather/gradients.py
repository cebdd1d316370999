from typing import Any, NamedTuple

from pointkit._calls.arguments import number, size
from pointkit._calls.description import Array, Indices, OptionalCounts, Outputs, gradients, shape_of
from pointkit._calls.operator import operator
from pointkit._ops.gather.group_points import gather_options


class WeightedGradients(NamedTuple):
    grad_features: Array
    grad_weights: Array


class GroupedGradients(NamedTuple):
    grad_query: Array
    grad_points: Array
    grad_features: Array


def _features_shape(
    grad_y: Array, idx_axes: int, num_points: Any, channels_first: bool
) -> list[Any]:
    """`idx_axes` are those of `grad_y` between a cloud's number and the channels."""
    shape = shape_of(grad_y)
    if channels_first:
        return [*shape[:2], num_points]
    return [*shape[: max(len(shape) - 1 - idx_axes, 0)], num_points, *shape[-1:]]


@operator("grad_features")
def _gather_points_grad(
    grad_y: Array,
    idx: Indices,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
    num_points: int,
) -> Outputs:
    return [(_features_shape(grad_y, 1, num_points, channels_first), grad_y.dtype)]


@operator("grad_features")
def _group_points_grad(
    grad_y: Array,
    idx: Indices,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
    features_shape: list[int],
    first_channel: int | None,
) -> Outputs:
    return [(features_shape, grad_y.dtype)]


@operator("grad_features grad_weights")
def _weighted_gather_grad(
    features: Array,
    idx: Indices,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
    weights: Array,
    grad_y: Array,
    for_features: bool,
    for_weights: bool,
) -> Outputs:
    return gradients((features, for_features), (weights, for_weights))


@operator("grad_query grad_points grad_features")
def _query_and_group_grad(
    query: Array,
    points: Array,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
    idx: Indices,
    grad_grouped: Array,
    unit: float,
    for_query: bool,
    for_points: bool,
    for_features: bool,
) -> Outputs:
    channels = sum(grad_grouped.shape[1:2] if channels_first else grad_grouped.shape[-2:-1])
    channels -= sum(query.shape[-1:])
    rows, width = points.shape[:-1], channels if channels > 0 else 0
    shape = (*rows[:1], width, *rows[1:]) if channels_first else (*rows, width)
    of_features = shape if for_features else (0,), grad_grouped.dtype
    return [*gradients((query, for_query), (points, for_points)), of_features]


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
    options = gather_options("gather_points_grad", channels_first, check_indices)
    rows = size("gather_points_grad", "num_points", num_points)
    return _gather_points_grad.run(grad_y, idx, query_counts, point_counts, *options, rows)[0]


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
    name = "group_points_grad"
    options = gather_options(name, channels_first, check_indices)
    shape = _features_shape(grad_y, 2, size(name, "num_points", num_points), options[0])
    return _group_points_grad.run(grad_y, idx, query_counts, point_counts, *options, shape, None)[0]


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
    options = gather_options("weighted_gather_grad", channels_first, check_indices)
    layout = idx, query_counts, point_counts, *options
    return WeightedGradients(
        *_weighted_gather_grad.run(features, *layout, weights, grad_y, True, True)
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
    name = "query_and_group_grad"
    clouds = query, points, query_counts, point_counts
    options = gather_options(name, channels_first, check_indices)
    if not number(name, "unit", unit) > 0:
        raise ValueError(f"{name}: unit must be positive, but is {unit}")
    given = idx, grad_grouped, float(unit)
    return GroupedGradients(*_query_and_group_grad.run(*clouds, *options, *given, *[True] * 3))
