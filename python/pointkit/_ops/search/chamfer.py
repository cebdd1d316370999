from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.derivatives import Call, Derivative, Gradient, Tangent
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices, OptionalCounts, Tensor
from pointkit._calls.vmap import AsClouds
from pointkit._ops.search.distances import both_ways, gradient_if_squared
from pointkit._ops.search.index import Index, searched, without_index

_chamfer_distance = Operator("chamfer_distance")
_chamfer_distance_grad = Operator("chamfer_distance_grad")


@result
class ChamferDistance(NamedTuple):
    dist1: Array
    dist2: Array
    idx1: Array
    idx2: Array


@result
class ChamferGradients(NamedTuple):
    grad_xyz1: Array
    grad_xyz2: Array


def chamfer_distance(
    x: Array,
    y: Array | Index,
    *,
    norm: int = 2,
    x_counts: OptionalCounts = None,
    y_counts: OptionalCounts = None,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> ChamferDistance:
    """For each point, the squared distance to the other cloud's nearest point, and its index.

    The search is exact, and the lowest index wins a tie.

    Args:
        x, y: floats, (N, D) and (M, D), or (B, N, D) and (B, M, D). `y` may be an `Index`.
        norm: 2 for the squared distance, 1 for the Manhattan distance.
        x_counts, y_counts: (B,) lengths of padded 3-D clouds, or rows of stacked 2-D ones.
        index_dtype: int64 or int32.
        check_indices: whether counts that are on a GPU are checked or clamped; by default clamped.

    Returns:
        `dist1` and `idx1` for the points of `x`, `dist2` and `idx2` for those of `y`. Distances are
        float64 if either cloud is, else float32. The index is -1 for a point without a neighbour
        (distance +inf), for one that is not finite (NaN), and for padding (0).
    """
    points, counts, key = searched("chamfer_distance", y, "y_counts", y_counts)
    return ChamferDistance(
        *_chamfer_distance(x, points, x_counts, counts, check_indices, index_dtype, norm, key)
    )


def chamfer_distance_grad(
    xyz1: Array,
    xyz2: Array,
    idx1: Indices,
    idx2: Indices,
    grad_dist1: Array,
    grad_dist2: Array,
    *,
    norm: int = 2,
    x_counts: OptionalCounts = None,
    y_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> ChamferGradients:
    """The gradient of `chamfer_distance` with respect to both clouds.

    Args:
        xyz1, xyz2, norm, x_counts, y_counts: the clouds, as for `chamfer_distance`.
        idx1, idx2: int32 or int64, one for each point; -1 drops that pair's term.
        grad_dist1, grad_dist2: one for each point, in the points' dtype or the distances'.
        check_indices: whether any other index out of range raises `IndexError` or counts as -1.

    Returns:
        `grad_xyz1` and `grad_xyz2`, each with the shape and dtype of its cloud; 0 for padding.
    """
    arrays = xyz1, xyz2, idx1, idx2, grad_dist1, grad_dist2, x_counts, y_counts
    return ChamferGradients(*_chamfer_distance_grad(*arrays, check_indices, True, True, norm))


def _jvp(call: Call, x: Tangent, y: Tangent) -> list[Tensor]:
    there, back = both_ways(call, call.xyz1, call.xyz2)
    return [there.change(x, y, call.norm)[..., 0], back.change(y, x, call.norm)[..., 0]]


_HVP = gradient_if_squared(_chamfer_distance_grad, "xyz1 xyz2")
_GRADIENT = Gradient(_chamfer_distance_grad, "xyz1 xyz2", "grad_dist1 grad_dist2", _jvp, _HVP)
_chamfer_distance.torch = TorchRules(
    Derivative(
        _GRADIENT,
        "dist1 dist2",
        operands="x y",
        given=lambda call: {"xyz1": call.x, "xyz2": call.y},
        non_finite=lambda call: {
            "x": call.dist1.isnan()[..., None],
            "y": call.dist2.isnan()[..., None],
        },
    ),
    vmap=[AsClouds("x", 2, without_index)],
)
_chamfer_distance_grad.torch = TorchRules(_GRADIENT, vmap=[AsClouds("xyz1")])
