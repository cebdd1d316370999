from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import numbers, per_axis
from pointkit._calls.derivatives import Refusal
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, OptionalArray, OptionalCounts
from pointkit._calls.vmap import AsClouds, as_channels
from pointkit._ops.reductions import Reduction
from pointkit._ops.voxels.scatter import merged_by

_voxelize = Operator("voxelize")
_hard_voxelize = Operator("hard_voxelize")
_voxel_cells = Operator("voxel_cells")


@result
class Voxels(NamedTuple):
    coords: Array
    features: Array
    inverse: Array
    num_points: Array


@result
class HardVoxels(NamedTuple):
    voxels: Array
    coords: Array
    num_points: Array


def _grid(function: str, voxel_size: Any, bounds: Any) -> tuple[list[float], list[float]]:
    six = "six numbers: three minima, then three maxima"
    return per_axis(function, "voxel_size", voxel_size), numbers(function, "bounds", bounds, 6, six)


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
    grid = (
        (per_axis("voxelize", "voxel_size", voxel_size), None)
        if bounds is None
        else _grid("voxelize", voxel_size, bounds)
    )
    merged, coords, inverse, num_points, _ = _voxelize(
        points,
        counts,
        *grid,
        check_indices,
        index_dtype,
        points if features is None else features,
        reduce,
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
    grid = _grid("hard_voxelize", voxel_size, bounds)
    return HardVoxels(
        *_hard_voxelize(points, counts, *grid, check_indices, index_dtype, max_points, max_voxels)
    )


def voxel_cells(
    points: Array, voxel_size: Any, bounds: Any, *, zyx: bool = False, index_dtype: Any = np.int64
) -> Array:
    """Each point's cell as `voxelize` finds it, (..., N, 3), or three times -1 outside `bounds`.

    Nothing is sorted or merged. With `zyx` the axes come in that order, as detectors want them.
    """
    return _voxel_cells(points, *_grid("voxel_cells", voxel_size, bounds), zyx, index_dtype)[0]


# The points are no operand: a point's cell does not change under a small move.
_voxelize.torch = TorchRules(
    merged_by("inverse", "new_features", "features"),
    vmap=[as_channels("features", "new_features winners")],
    sums="features",
)
_hard_voxelize.torch = TorchRules(
    Refusal("voxels", "hard_voxelize has no derivative, so detach its input")
)
_voxel_cells.torch = TorchRules(vmap=[AsClouds("points")])
