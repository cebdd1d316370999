from collections.abc import Sequence
from typing import Annotated, Any

from pointkit._calls.arguments import choice, index_check, optional_size, per_axis, sizes
from pointkit._calls.description import Array, OptionalArray, OptionalCounts, Outputs, gradients
from pointkit._calls.operator import operator
from pointkit._ops.reductions import REDUCTIONS, Reduction


@operator("y")
def _roi_pool(
    boxes: Array,
    points: Array,
    features: Array,
    box_counts: OptionalCounts,
    point_counts: OptionalCounts,
    reduce: Annotated[int, REDUCTIONS],
    max_points: int | None,
    check_indices: bool | None,
    output_size: list[int],
    ranked_by: OptionalArray,
    margin: list[float] | None = None,
) -> Outputs:
    return [((*boxes.shape[:-1], *output_size, *features.shape[-1:]), features.dtype)]


@operator("grad_features")
def _roi_pool_grad(
    boxes: Array,
    points: Array,
    features: Array,
    box_counts: OptionalCounts,
    point_counts: OptionalCounts,
    reduce: Annotated[int, REDUCTIONS],
    max_points: int | None,
    check_indices: bool | None,
    grad_y: Array,
    margin: list[float] | None = None,
) -> Outputs:
    return gradients((features, True))


def _options(name: str, reduce: Any, max_points: Any, check_indices: Any) -> tuple[Any, ...]:
    return (
        choice(name, "reduce", reduce, REDUCTIONS),
        optional_size(name, "max_points", max_points),
        index_check(name, check_indices),
    )


def roi_pool(
    boxes: Array,
    points: Array,
    features: Array,
    output_size: int | Sequence[int],
    *,
    reduce: Reduction = "max",
    max_points: int | None = None,
    margin: float | Sequence[float] = 0.0,
    box_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """Cut each box into cells along its own axes, and reduce the features of each cell's points.

    Args:
        boxes, points: as for `points_in_boxes`, with 7 columns for a box. They get no gradient.
        features: floats, (..., N, C).
        output_size: the cells along a box's length, width and height; one int for all three.
        reduce: "max", "min", "mean" or "sum", as in `scatter`.
        max_points: a cell takes only this many points, the first by index.
        margin: points this far outside a box count in its nearest cell; one number, or one for
            each of its axes. The walls between cells stay where they are.

    Returns:
        (..., M, X, Y, Z, C) in the dtype of `features`. An empty cell is 0.
    """
    options = _options("roi_pool", reduce, max_points, check_indices)
    cells = sizes("roi_pool", "output_size", output_size, 3)
    scene = boxes, points, features, box_counts, point_counts
    return _roi_pool.run(*scene, *options, cells, None, per_axis("roi_pool", "margin", margin))[0]


def roi_pool_grad(
    boxes: Array,
    points: Array,
    features: Array,
    grad_y: Array,
    *,
    reduce: Reduction = "max",
    max_points: int | None = None,
    margin: float | Sequence[float] = 0.0,
    box_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """The gradient of `roi_pool` to its features. `grad_y` has its result's shape and dtype."""
    options = _options("roi_pool_grad", reduce, max_points, check_indices)
    scene = boxes, points, features, box_counts, point_counts
    return _roi_pool_grad.run(
        *scene, *options, grad_y, per_axis("roi_pool_grad", "margin", margin)
    )[0]
