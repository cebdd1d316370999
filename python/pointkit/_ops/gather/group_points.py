"""The gathers. Their derivatives are in gradients.py."""

from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.description import result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices, OptionalArray, OptionalCounts

_gather_points = Operator("gather_points")
_group_points = Operator("group_points")
_weighted_gather = Operator("weighted_gather")
_query_and_group = Operator("query_and_group")


@result
class Grouped(NamedTuple):
    grouped: Array
    idx: Array


def gather_points(
    features: Array,
    idx: Indices,
    *,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """`y[m, c] = features[idx[m], c]`: `group_points` with one index for each row, (..., M)."""
    return _gather_points(features, idx, query_counts, point_counts, channels_first, check_indices)[
        0
    ]


def group_points(
    features: Array,
    idx: Indices,
    *,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """`y[m, s, c] = features[idx[m, s], c]`.

    Args:
        features: floats, integers or booleans, (N, C) or (B, N, C); with `channels_first`,
            (B, C, N).
        idx: (M, S) or (B, M, S), relative to the cloud; -1 and padding gather zeros.
        query_counts, point_counts: those of the search that gave `idx`.
        check_indices: whether any other index out of range raises `IndexError` or counts as -1.

    Returns:
        (..., M, S, C), or with `channels_first` (B, C, M, S), in the dtype of `features`.
    """
    return _group_points(features, idx, query_counts, point_counts, channels_first, check_indices)[
        0
    ]


def weighted_gather(
    features: Array,
    idx: Indices,
    weights: Array,
    *,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """The sum over s of `weights[m, s] * features[idx[m, s]]`: (..., M, C), or (B, C, M).

    `features` are floats, and so are `weights`, shaped like `idx`. The rest is as in
    `group_points`.
    """
    layout = query_counts, point_counts, channels_first, check_indices
    return _weighted_gather(features, idx, *layout, weights)[0]


def query_and_group(
    query: Array,
    points: Array,
    features: OptionalArray,
    radius: float,
    k: int,
    *,
    min_radius: float = 0.0,
    normalize: bool = False,
    channels_first: bool = False,
    query_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Grouped:
    """`ball_query`, and for each hit its offset from the query followed by its features.

    Args:
        features: floats, as for `group_points`, or `None`.
        normalize: whether offsets are divided by the radius.

    Returns:
        `grouped`, (..., M, D + C, k) or with `channels_first` (B, D + C, M, k), in the features'
        dtype, else the points'. In it a short ball repeats its first hit, and an empty one is
        zeros. `idx` is that of `ball_query`.
    """
    clouds = query, points, query_counts, point_counts, channels_first, check_indices
    return Grouped(
        *_query_and_group(*clouds, features, radius, min_radius, k, normalize, index_dtype)
    )
