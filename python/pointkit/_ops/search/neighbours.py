from typing import Any, Literal, NamedTuple

import numpy as np

from pointkit._calls.derivatives import Call, Derivative, Gradient, Tangent
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices, OptionalCounts, Tensor
from pointkit._calls.vmap import AsClouds, as_queries
from pointkit._ops.search.distances import Distances, gradient_if_squared
from pointkit._ops.search.index import Index, searched, without_index

_knn = Operator("knn")
_ball_query = Operator("ball_query")
_knn_grad = Operator("knn_grad")


@result
class Neighbours(NamedTuple):
    dist: Array
    idx: Array


@result
class NeighbourGradients(NamedTuple):
    grad_query: Array
    grad_points: Array


def knn(
    query: Array,
    points: Array | Index,
    k: int,
    *,
    norm: int = 2,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    absolute: bool = False,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Neighbours:
    """Each query's `k` nearest points, exactly, by distance and then by index.

    Args:
        query, points: floats, (M, D) and (N, D), or (B, M, D) and (B, N, D).
        norm: 2 for the squared distance, 1 for the Manhattan distance.
        query_counts, point_counts: (B,) lengths of padded 3-D clouds, or rows of stacked 2-D ones.
        absolute: whether the indices of stacked clouds count from the top of the stack, and not
            from their own cloud.
        index_dtype: int64 or int32.
        check_indices: whether counts that are on a GPU are checked or clamped; by default clamped.

    Returns:
        `dist` and `idx`, (..., M, k). The index is -1 for a spare slot (distance +inf), for a query
        that is not finite (NaN), and for padding (0).
    """
    cloud, counts, key = searched("knn", points, "point_counts", point_counts)
    clouds = query, cloud, query_counts, counts, key
    return Neighbours(*_knn(*clouds, check_indices, index_dtype, k, norm, absolute))


def ball_query(
    query: Array,
    points: Array | Index,
    radius: float,
    k: int,
    *,
    min_radius: float = 0.0,
    order: Literal["index", "nearest"] = "index",
    keeps_centre: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    absolute: bool = False,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Neighbours:
    """Up to `k` points with `min_radius**2 <= dist < radius**2` for each query.

    Args:
        order: "index" keeps the first `k` by index, as trained checkpoints expect; "nearest" keeps
            the nearest.
        keeps_centre: whether a point at distance 0 is a hit in spite of `min_radius`.

    The other arguments, and the results, are those of `knn`.
    """
    cloud, counts, key = searched("ball_query", points, "point_counts", point_counts)
    clouds, ball = (
        (query, cloud, query_counts, counts, key),
        (radius, min_radius, order, keeps_centre),
    )
    return Neighbours(*_ball_query(*clouds, check_indices, index_dtype, k, *ball, absolute))


def knn_grad(
    query: Array,
    points: Array,
    idx: Indices,
    grad_dist: Array,
    *,
    norm: int = 2,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> NeighbourGradients:
    """The gradient of the distances of `knn` or `ball_query` with respect to both clouds.

    Args:
        idx: (..., M, k), relative to the cloud; -1 drops that term, so a query that is not finite
            gets 0.
        grad_dist: in the shape and dtype of the distances.
        check_indices: whether any other index out of range raises `IndexError` or counts as -1.

    Returns:
        `grad_query` and `grad_points`.
    """
    clouds = query, points, query_counts, point_counts
    return NeighbourGradients(*_knn_grad(*clouds, idx, grad_dist, norm, check_indices, True, True))


def _jvp(call: Call, query: Tangent, points: Tangent) -> list[Tensor]:
    distances = Distances(call.query, call.points, call.idx, call.query_counts, call.point_counts)
    return [distances.change(query, points, call.norm)]


def _for_the_gradient(call: Call) -> dict[str, Any]:
    """To absolute indices, a stack is one cloud."""
    is_one_cloud = call.absolute and call.points.ndim == 2
    return {"norm": getattr(call, "norm", 2)} | (
        {"query_counts": None, "point_counts": None} if is_one_cloud else {}
    )


_GRADIENT = Gradient(
    _knn_grad, "query points", "grad_dist", _jvp, gradient_if_squared(_knn_grad, "query points")
)
_knn.torch = _ball_query.torch = TorchRules(
    Derivative(
        _GRADIENT,
        "dist",
        given=_for_the_gradient,
        # Such a query has no neighbour and so no term, but a gradient scaler must see it.
        non_finite=lambda call: {"query": call.dist[..., :1].isnan().any(-1, keepdim=True)},
    ),
    vmap=[as_queries("query"), AsClouds("query", 2, without_index)],
)
_knn_grad.torch = TorchRules(
    _GRADIENT, vmap=[as_queries("query idx grad_dist", unless="for_points"), AsClouds("query")]
)
