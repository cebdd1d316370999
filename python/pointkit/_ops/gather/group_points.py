from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import flag, index_check, index_dtype_name, number, size
from pointkit._calls.description import (
    DTYPES,
    Array,
    Indices,
    OptionalArray,
    OptionalCounts,
    Outputs,
    is_tensor,
)
from pointkit._calls.operator import Operator, operator


class Grouped(NamedTuple):
    grouped: Array
    idx: Array


def _with_channels(shape: Sequence[int], features: Array, channels_first: bool) -> Outputs:
    if channels_first:
        return [((*shape[:1], *features.shape[1:2], *shape[1:]), features.dtype)]
    return [((*shape, *features.shape[-1:]), features.dtype)]


@operator("y")
def _gather_points(
    features: Array,
    idx: Indices,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
) -> Outputs:
    return _with_channels(idx.shape, features, channels_first)


@operator("y")
def _group_points(
    features: Array,
    idx: Indices,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
) -> Outputs:
    return _with_channels(idx.shape, features, channels_first)


@operator("y")
def _weighted_gather(
    features: Array,
    idx: Indices,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
    weights: Array,
) -> Outputs:
    return _with_channels(idx.shape[:-1], features, channels_first)


@operator("grouped idx")
def _query_and_group(
    query: Array,
    points: Array,
    query_counts: OptionalCounts,
    point_counts: OptionalCounts,
    channels_first: bool,
    check_indices: bool | None,
    features: OptionalArray,
    radius: float,
    min_radius: float,
    k: int,
    normalize: bool,
    index_dtype: str,
) -> Outputs:
    channels = sum(query.shape[-1:])
    if features is not None:
        channels += sum(features.shape[1:2] if channels_first else features.shape[-1:])
    centres = query.shape[:-1]
    shape = (*centres[:1], channels, *centres[1:], k) if channels_first else (*centres, channels, k)
    dtype = points.dtype if features is None else features.dtype
    return [(shape, dtype), ((*centres, k), DTYPES[index_dtype])]


def gather_options(name: str, channels_first: Any, check_indices: Any) -> tuple[bool, bool | None]:
    return flag(name, "channels_first", channels_first), index_check(name, check_indices)


def _copy_rows(gather: Operator, features: Any, *arguments: Any) -> Array:
    """The kernels move no single bytes, so those go as int16."""
    if is_tensor(features):
        if features.is_floating_point() or features.element_size() != 1:
            return gather.run(features, *arguments)[0]
        return gather.run(features.short(), *arguments)[0].to(features.dtype)
    dtype: Any = getattr(features, "dtype", None)
    if getattr(dtype, "itemsize", 0) != 1:
        return gather.run(features, *arguments)[0]
    wide = features.astype(np.int16) if dtype.kind in "biu" else features
    return gather.run(wide, *arguments)[0].astype(dtype)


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
    options = gather_options("gather_points", channels_first, check_indices)
    return _copy_rows(_gather_points, features, idx, query_counts, point_counts, *options)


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
    options = gather_options("group_points", channels_first, check_indices)
    return _copy_rows(_group_points, features, idx, query_counts, point_counts, *options)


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
    options = gather_options("weighted_gather", channels_first, check_indices)
    return _weighted_gather.run(features, idx, query_counts, point_counts, *options, weights)[0]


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
    name = "query_and_group"
    return Grouped(
        *_query_and_group.run(
            query,
            points,
            query_counts,
            point_counts,
            *gather_options(name, channels_first, check_indices),
            features,
            number(name, "radius", radius),
            number(name, "min_radius", min_radius),
            size(name, "k", k),
            flag(name, "normalize", normalize),
            index_dtype_name(name, "index_dtype", index_dtype),
        )
    )
