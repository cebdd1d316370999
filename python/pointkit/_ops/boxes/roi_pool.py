from collections.abc import Sequence
from typing import Any

from pointkit._calls.arguments import per_axis, sizes
from pointkit._calls.derivatives import Call, Derivative, Gradient, run
from pointkit._calls.description import TorchRules
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, OptionalCounts, Tensor
from pointkit._calls.vmap import AsClouds, as_queries
from pointkit._ops.reductions import Reduction

_roi_pool = Operator("roi_pool")
_roi_pool_grad = Operator("roi_pool_grad")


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
    cells = sizes("roi_pool", "output_size", output_size, 3)
    margins = per_axis("roi_pool", "margin", margin)
    scene = boxes, points, features, box_counts, point_counts
    return _roi_pool(*scene, reduce, max_points, check_indices, cells, None, margins)[0]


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
    margins = per_axis("roi_pool_grad", "margin", margin)
    scene = boxes, points, features, box_counts, point_counts
    return _roi_pool_grad(*scene, reduce, max_points, check_indices, grad_y, margins)[0]


def _jvp(call: Call, features: Tensor) -> tuple[Tensor, ...]:
    cells = list(call.cotangent_shapes[0][-4:-1])
    return run(_roi_pool, call, features=features, ranked_by=call.features, output_size=cells)


def _ranking(call: Call) -> dict[str, Any]:
    return {} if call.ranked_by is None else {"features": call.ranked_by}


# Boxes and points are no operands: a point's cell does not change under a small move.
_GRADIENT = Gradient(_roi_pool_grad, "features", "grad_y", _jvp)
_roi_pool.torch = TorchRules(
    Derivative(_GRADIENT, "y", given=_ranking),
    vmap=[as_queries("boxes", counts="box_counts"), AsClouds("boxes")],
    sums="features",
)
_roi_pool_grad.torch = TorchRules(_GRADIENT, vmap=[AsClouds("boxes")])
