from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from pointkit._calls.arguments import (
    choice,
    flag,
    index_check,
    index_dtype_name,
    norm_order,
    number,
    size,
)
from pointkit._calls.description import (
    DTYPES,
    Array,
    Indices,
    OptionalCounts,
    Outputs,
    distance_dtype,
    gradients,
)
from pointkit._calls.operator import Operator, operator
from pointkit._ops.absolute import from_the_top
from pointkit._ops.search.index import Index, searched

_ORDERS = ("index", "nearest")


class Neighbours(NamedTuple):
    dist: Array
    idx: Array


class NeighbourGradients(NamedTuple):
    grad_query: Array
    grad_points: Array


def _neighbours(query: Array, points: Array, k: int, index_dtype: str) -> Outputs:
    shape = (*query.shape[:-1], k)
    return [(shape, distance_dtype(query, points)), (shape, DTYPES[index_dtype])]


@operator("dist idx")
def _knn(
    query: Array,
    points: Array,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    index_key: int,
    check_indices: bool | None,
    index_dtype: str,
    k: int,
    norm: int,
) -> Outputs:
    return _neighbours(query, points, k, index_dtype)


@operator("dist idx")
def _ball_query(
    query: Array,
    points: Array,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    index_key: int,
    check_indices: bool | None,
    index_dtype: str,
    k: int,
    radius: float,
    min_radius: float,
    order: Annotated[int, _ORDERS],
    keeps_centre: bool,
) -> Outputs:
    return _neighbours(query, points, k, index_dtype)


@operator("grad_query grad_points")
def _knn_grad(
    query: Array,
    points: Array,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    idx: Indices,
    grad_dist: Array,
    norm: int,
    check_indices: bool | None,
    for_query: bool,
    for_points: bool,
) -> Outputs:
    return gradients((query, for_query), (points, for_points))


def _search(
    search: Operator,
    query: Array,
    points: Any,
    k: Any,
    query_counts: Any,
    point_counts: Any,
    absolute: Any,
    index_dtype: Any,
    check_indices: Any,
    *options: Any,
) -> Neighbours:
    name = search.name
    cloud, counts, key = searched(name, points, "point_counts", point_counts)
    check, dtype = (
        index_check(name, check_indices),
        index_dtype_name(name, "index_dtype", index_dtype),
    )
    dist, idx = search.run(
        query, cloud, query_counts, counts, key, check, dtype, size(name, "k", k), *options
    )
    if flag(name, "absolute", absolute):
        idx = from_the_top(idx, query_counts, cloud, counts)
    return Neighbours(dist, idx)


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
    return _search(
        _knn,
        query,
        points,
        k,
        query_counts,
        point_counts,
        absolute,
        index_dtype,
        check_indices,
        norm_order("knn", norm),
    )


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
    name = "ball_query"
    ball = number(name, "radius", radius), number(name, "min_radius", min_radius)
    return _search(
        _ball_query,
        query,
        points,
        k,
        query_counts,
        point_counts,
        absolute,
        index_dtype,
        check_indices,
        *ball,
        choice(name, "order", order, _ORDERS),
        flag(name, "keeps_centre", keeps_centre),
    )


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
    options = norm_order("knn_grad", norm), index_check("knn_grad", check_indices)
    clouds = query, points, query_counts, point_counts
    return NeighbourGradients(*_knn_grad.run(*clouds, idx, grad_dist, *options, True, True))
