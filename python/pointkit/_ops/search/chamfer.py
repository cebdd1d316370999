from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from pointkit._calls.arguments import choice, flag, index_check, index_dtype_name, norm_order
from pointkit._calls.description import (
    DTYPES,
    Array,
    Indices,
    OptionalArray,
    OptionalCounts,
    Outputs,
    distance_dtype,
    gradients,
    is_tensor,
)
from pointkit._calls.operator import operator
from pointkit._ops.search.index import Index, searched

DIRECTIONS = ("sum", "mean", "x_to_y")
REDUCTIONS = ("mean", "sum", "none")


class ChamferDistance(NamedTuple):
    dist1: Array
    dist2: Array
    idx1: Array
    idx2: Array


class ChamferGradients(NamedTuple):
    grad_xyz1: Array
    grad_xyz2: Array


def _matches(x: Array, y: Array, index_dtype: str) -> Outputs:
    dtype = distance_dtype(x, y)
    of_x, of_y = x.shape[:-1], y.shape[:-1]
    return [(of_x, dtype), (of_y, dtype), (of_x, DTYPES[index_dtype]), (of_y, DTYPES[index_dtype])]


def _loss(x: Array, y: Array, x_counts: OptionalCounts, reduction: int) -> Outputs:
    batch = x.shape[:-2] if x_counts is None else x_counts.shape
    return [(batch if REDUCTIONS[reduction] == "none" else (), distance_dtype(x, y))]


@operator("dist1 dist2 idx1 idx2")
def _chamfer_distance(
    x: Array,
    y: Array,
    x_counts: OptionalCounts,
    y_counts: OptionalCounts,
    check_indices: bool | None,
    index_dtype: str,
    norm: int,
    index_key: int,
) -> Outputs:
    return _matches(x, y, index_dtype)


@operator("grad_xyz1 grad_xyz2")
def _chamfer_distance_grad(
    xyz1: Array,
    xyz2: Array,
    idx1: Indices,
    idx2: Indices,
    grad_dist1: Array,
    grad_dist2: Array,
    x_counts: OptionalCounts,
    y_counts: OptionalCounts,
    check_indices: bool | None,
    for_x: bool,
    for_y: bool,
    norm: int,
) -> Outputs:
    return gradients((xyz1, for_x), (xyz2, for_y))


@operator("loss")
def _chamfer_loss(
    x: Array,
    y: Array,
    x_counts: OptionalCounts,
    y_counts: OptionalCounts,
    squared: bool,
    directions: Annotated[int, DIRECTIONS],
    reduction: Annotated[int, REDUCTIONS],
    check_indices: bool | None,
    index_key: int,
) -> Outputs:
    return _loss(x, y, x_counts, reduction)


@operator("loss dist1 dist2 idx1 idx2", name="chamfer_loss")
def _chamfer_loss_and_matches(
    x: Array,
    y: Array,
    x_counts: OptionalCounts,
    y_counts: OptionalCounts,
    squared: bool,
    directions: Annotated[int, DIRECTIONS],
    reduction: Annotated[int, REDUCTIONS],
    check_indices: bool | None,
    index_key: int,
) -> Outputs:
    return _loss(x, y, x_counts, reduction) + _matches(x, y, "int32")


@operator("grad_x grad_y")
def _chamfer_loss_grad(
    x: Array,
    y: Array,
    dist1: Array,
    dist2: Array,
    idx1: Indices,
    idx2: Indices,
    grad_loss: Array,
    x_counts: OptionalCounts,
    y_counts: OptionalCounts,
    squared: bool,
    directions: Annotated[int, DIRECTIONS],
    reduction: Annotated[int, REDUCTIONS],
    check_indices: bool | None,
    for_x: bool,
    for_y: bool,
) -> Outputs:
    return gradients((x, for_x), (y, for_y))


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
    name = "chamfer_distance"
    check = index_check(name, check_indices)
    dtype = index_dtype_name(name, "index_dtype", index_dtype)
    points, counts, key = searched(name, y, "y_counts", y_counts)
    order = norm_order(name, norm)
    return ChamferDistance(
        *_chamfer_distance.run(x, points, x_counts, counts, check, dtype, order, key)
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
    check = index_check("chamfer_distance_grad", check_indices)
    return ChamferGradients(
        *_chamfer_distance_grad.run(
            xyz1,
            xyz2,
            idx1,
            idx2,
            grad_dist1,
            grad_dist2,
            x_counts,
            y_counts,
            check,
            True,
            True,
            norm_order("chamfer_distance_grad", norm),
        )
    )


def _loss_arguments(
    name: str, x: Any, y: Any, x_counts: Any, y_counts: Any, *options: Any
) -> tuple[Any, ...]:
    squared, directions, reduction, check_indices = options
    points, counts, key = searched(name, y, "y_counts", y_counts)
    return (
        x,
        points,
        x_counts,
        counts,
        flag(name, "squared", squared),
        choice(name, "directions", directions, DIRECTIONS),
        choice(name, "reduction", reduction, REDUCTIONS),
        index_check(name, check_indices),
        key,
    )


def chamfer_loss(
    x: Array,
    y: Array | Index,
    *,
    squared: bool = True,
    directions: Literal["sum", "mean", "x_to_y"] = "sum",
    reduction: Literal["mean", "sum", "none"] = "mean",
    x_counts: OptionalCounts = None,
    y_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """The mean distance to the nearest point of the other cloud, in each direction, combined.

    The default is PyTorch3D's loss (CD-L2); `squared=False, directions="mean"` is PCN's (CD-L1).
    A pair with an empty side gives 0 and is left out of the batch mean.

    Args:
        x, y, x_counts, y_counts, check_indices: as for `chamfer_distance`.
        squared: whether to average squared distances or plain ones.
        directions: how the means from x to y and from y to x combine.
        reduction: how the pairs of a batch combine.

    Returns:
        A scalar in the distances' dtype, or (B,) for a batch with `reduction="none"`.
    """
    options = squared, directions, reduction, check_indices
    (loss,) = _chamfer_loss.run(
        *_loss_arguments("chamfer_loss", x, y, x_counts, y_counts, *options)
    )
    return loss if is_tensor(loss) else loss[()]


def chamfer_loss_grad(
    x: Array,
    y: Array | Index,
    grad_loss: OptionalArray = None,
    *,
    squared: bool = True,
    directions: Literal["sum", "mean", "x_to_y"] = "sum",
    reduction: Literal["mean", "sum", "none"] = "mean",
    x_counts: OptionalCounts = None,
    y_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> ChamferGradients:
    """The gradient of `chamfer_loss` with respect to both clouds. It searches them itself.

    Args:
        grad_loss: in the shape and dtype of the loss; by default ones.

    Returns:
        `grad_xyz1` for `x` and `grad_xyz2` for `y`. That of a point that is not finite is NaN.
    """
    options = squared, directions, reduction, check_indices
    arguments = _loss_arguments("chamfer_loss_grad", x, y, x_counts, y_counts, *options)
    loss, *matches = _chamfer_loss_and_matches.run_for("chamfer_loss_grad", *arguments)
    if grad_loss is None:
        grad_loss = loss.new_ones(loss.shape) if is_tensor(loss) else np.ones_like(loss)
    clouds, settings = arguments[:2], arguments[2:-2]
    return ChamferGradients(
        *_chamfer_loss_grad.run(*clouds, *matches, grad_loss, *settings, False, True, True)
    )
