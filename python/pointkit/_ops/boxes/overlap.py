from typing import Any, NamedTuple

from pointkit._calls.arguments import flag
from pointkit._calls.description import Array, Outputs, distance_dtype, gradients
from pointkit._calls.operator import Operator, operator


class BoxGradients(NamedTuple):
    grad_a: Array
    grad_b: Array


def _measures(a: Array, b: Array, paired: bool) -> Outputs:
    return [((*a.shape[:-1], *(() if paired else b.shape[-2:-1])), distance_dtype(a, b))]


@operator("result")
def _box_overlap(a: Array, b: Array, paired: bool, bev: bool) -> Outputs:
    return _measures(a, b, paired)


@operator("result")
def _box_iou(a: Array, b: Array, paired: bool, bev: bool) -> Outputs:
    return _measures(a, b, paired)


@operator("grad_a grad_b")
def _box_overlap_grad(a: Array, b: Array, grad: Array, bev: bool) -> Outputs:
    return gradients((a, True), (b, True))


@operator("grad_a grad_b")
def _box_iou_grad(a: Array, b: Array, grad: Array, bev: bool) -> Outputs:
    return gradients((a, True), (b, True))


def _measure(measure: Operator, a: Array, b: Array, paired: Any, bev: Any) -> Array:
    name = measure.name
    return measure.run(a, b, flag(name, "paired", paired), flag(name, "bev", bev))[0]


def box_overlap(a: Array, b: Array, *, paired: bool = False, bev: bool = False) -> Array:
    """The volume, or in the plane the area, that each box of `a` shares with each box of `b`.

    Args:
        a, b: floats, (..., N, 7) and (..., M, 7). A box is `x y z dx dy dz yaw` about its centre,
            or in the plane `x y dx dy yaw`. A positive yaw, in radians, turns x towards y.
        paired: take box i of `a` with box i of `b` only. That has gradients to both.
        bev: ignore z and dz.

    Returns:
        (..., N, M), or (..., N) if paired; float64 if `a` or `b` is, else float32. It is 0 for a
        box with a size of 0 or less, and NaN for one that is not finite.
    """
    return _measure(_box_overlap, a, b, paired, bev)


def box_iou(a: Array, b: Array, *, paired: bool = False, bev: bool = False) -> Array:
    """`box_overlap` over the union of the two boxes, from 0 to 1. It has the same arguments."""
    return _measure(_box_iou, a, b, paired, bev)


def box_overlap_grad(a: Array, b: Array, grad_overlap: Array, *, bev: bool = False) -> BoxGradients:
    """The gradients of `box_overlap(a, b, paired=True)`, in the shape and dtype of their boxes.

    Where faces coincide, a gradient is the mean of those on either side. It is 0 for boxes that
    are apart or only touch.

    Returns:
        `grad_a` and `grad_b`.
    """
    flat = flag("box_overlap_grad", "bev", bev)
    return BoxGradients(*_box_overlap_grad.run(a, b, grad_overlap, flat))


def box_iou_grad(a: Array, b: Array, grad_iou: Array, *, bev: bool = False) -> BoxGradients:
    """As `box_overlap_grad`, for `box_iou(a, b, paired=True)`.

    Returns:
        `grad_a` and `grad_b`.
    """
    return BoxGradients(*_box_iou_grad.run(a, b, grad_iou, flag("box_iou_grad", "bev", bev)))
