from typing import Annotated, Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import (
    choice,
    flag,
    index_check,
    index_dtype_name,
    numbers,
    per_axis,
    size,
)
from pointkit._calls.description import (
    DTYPES,
    Array,
    FoundSize,
    OptionalArray,
    OptionalCounts,
    Outputs,
)
from pointkit._calls.operator import operator
from pointkit._ops.reductions import REDUCTIONS, Reduction
from pointkit._ops.voxels.coalesce import winners


class Voxels(NamedTuple):
    coords: Array
    features: Array
    inverse: Array
    num_points: Array


class HardVoxels(NamedTuple):
    voxels: Array
    coords: Array
    num_points: Array


def _coords_shape(points: Array, counts: OptionalCounts, rows: int) -> tuple[int, int]:
    return rows, 3 if points.ndim == 2 and counts is None else 4


@operator("new_features coords inverse sizes winners")
def _voxelize(
    points: Array,
    counts: OptionalCounts,
    voxel_size: list[float],
    bounds: list[float] | None,
    check_indices: bool | None,
    index_dtype: str,
    features: Array,
    reduce: Annotated[int, REDUCTIONS],
    rows: FoundSize,
) -> Outputs:
    merged, dtype = (rows, *features.shape[points.ndim - 1 :]), DTYPES[index_dtype]
    return [
        (merged, features.dtype),
        (_coords_shape(points, counts, rows), dtype),
        (points.shape[:-1], dtype),
        ((rows,), dtype),
        winners(merged, reduce),
    ]


@operator("voxels coords num_points")
def _hard_voxelize(
    points: Array,
    counts: OptionalCounts,
    voxel_size: list[float],
    bounds: list[float],
    check_indices: bool | None,
    index_dtype: str,
    max_points: int,
    max_voxels: int,
    rows: FoundSize,
) -> Outputs:
    return [
        ((rows, max_points, *points.shape[-1:]), points.dtype),
        (_coords_shape(points, counts, rows), DTYPES[index_dtype]),
        ((rows,), DTYPES[index_dtype]),
    ]


@operator("cells")
def _voxel_cells(
    points: Array, voxel_size: list[float], bounds: list[float], zyx: bool, index_dtype: str
) -> Outputs:
    return [((*points.shape[:-1], 3), DTYPES[index_dtype])]


def _bounds(function: str, value: Any) -> list[float]:
    return numbers(function, "bounds", value, 6, "six numbers: three minima, then three maxima")


def voxelize(
    points: Array,
    voxel_size: Any,
    *,
    bounds: Any = None,
    features: OptionalArray = None,
    reduce: Reduction = "mean",
    counts: OptionalCounts = None,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Voxels:
    """Merge the features of the points in each occupied cell, `floor((p - min) / voxel_size)`.

    Args:
        points: (N, F) or (B, N, F) floats that start with x, y and z.
        voxel_size: a number or three.
        bounds: three minima, then three maxima. Without them min is 0, and no finite point drops.
        features: (N, ...) or (B, N, ...); by default the points.
        reduce: "sum", "mean", "max" or "min", as in `coalesce`.
        counts: (B,) lengths of padded 3-D clouds, or rows of stacked 2-D ones.
        index_dtype: int64 or int32.
        check_indices: whether counts that are on a GPU are checked or clamped; by default clamped.

    Returns:
        `coords` (V, 3), ascending, or (V, 4) with the cloud's number first; `features` (V, ...);
        `inverse`, each point's voxel or -1; and `num_points` (V,).
    """
    name = "voxelize"
    merged, coords, inverse, num_points, _ = _voxelize.run(
        points,
        counts,
        per_axis(name, "voxel_size", voxel_size),
        None if bounds is None else _bounds(name, bounds),
        index_check(name, check_indices),
        index_dtype_name(name, "index_dtype", index_dtype),
        points if features is None else features,
        choice(name, "reduce", reduce, REDUCTIONS),
    )
    return Voxels(coords, merged, inverse, num_points)


def hard_voxelize(
    points: Array,
    voxel_size: Any,
    bounds: Any,
    max_points: int,
    max_voxels: int,
    *,
    counts: OptionalCounts = None,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> HardVoxels:
    """Each cloud's first `max_voxels` voxels, by their first point, with their first `max_points`.

    The other arguments, and `coords`, are those of `voxelize`.

    Returns:
        `voxels` (V, max_points, F), filled up with zeros; `coords`; and `num_points` (V,).
    """
    name = "hard_voxelize"
    return HardVoxels(
        *_hard_voxelize.run(
            points,
            counts,
            per_axis(name, "voxel_size", voxel_size),
            _bounds(name, bounds),
            index_check(name, check_indices),
            index_dtype_name(name, "index_dtype", index_dtype),
            size(name, "max_points", max_points),
            size(name, "max_voxels", max_voxels),
        )
    )


def voxel_cells(
    points: Array, voxel_size: Any, bounds: Any, *, zyx: bool = False, index_dtype: Any = np.int64
) -> Array:
    """Each point's cell as `voxelize` finds it, (..., N, 3), or three times -1 outside `bounds`.

    Nothing is sorted or merged. With `zyx` the axes come in that order, as detectors want them.
    """
    name = "voxel_cells"
    return _voxel_cells.run(
        points,
        per_axis(name, "voxel_size", voxel_size),
        _bounds(name, bounds),
        flag(name, "zyx", zyx),
        index_dtype_name(name, "index_dtype", index_dtype),
    )[0]
