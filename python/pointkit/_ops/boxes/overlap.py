from functools import partial
from typing import Any, NamedTuple, NoReturn

from pointkit._calls.derivatives import Call, Derivative, Gradient, Tangent, run
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, torch
from pointkit._calls.vmap import AsClouds

_box_overlap = Operator("box_overlap")
_box_iou = Operator("box_iou")
_box_overlap_grad = Operator("box_overlap_grad")
_box_iou_grad = Operator("box_iou_grad")


@result
class BoxGradients(NamedTuple):
    grad_a: Array
    grad_b: Array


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
    return _box_overlap(a, b, paired, bev)[0]


def box_iou(a: Array, b: Array, *, paired: bool = False, bev: bool = False) -> Array:
    """`box_overlap` over the union of the two boxes, from 0 to 1. It has the same arguments."""
    return _box_iou(a, b, paired, bev)[0]


def box_overlap_grad(a: Array, b: Array, grad_overlap: Array, *, bev: bool = False) -> BoxGradients:
    """The gradients of `box_overlap(a, b, paired=True)`, in the shape and dtype of their boxes.

    Where faces coincide, a gradient is the mean of those on either side. It is 0 for boxes that
    are apart or only touch.

    Returns:
        `grad_a` and `grad_b`.
    """
    return BoxGradients(*_box_overlap_grad(a, b, grad_overlap, bev))


def box_iou_grad(a: Array, b: Array, grad_iou: Array, *, bev: bool = False) -> BoxGradients:
    """As `box_overlap_grad`, for `box_iou(a, b, paired=True)`.

    Returns:
        `grad_a` and `grad_b`.
    """
    return BoxGradients(*_box_iou_grad(a, b, grad_iou, bev))


def _jvp(gradient: Operator, call: Call, *tangents: Tangent) -> list[Any]:
    """Each result depends on one pair, so the gradient of their sum is the whole Jacobian."""
    dtype = torch.promote_types(torch.promote_types(call.a.dtype, call.b.dtype), torch.float)
    slopes = run(gradient, call, grad=call.a.new_ones(call.cotangent_shapes[0], dtype=dtype))
    pairs = zip(slopes, tangents, strict=True)
    return [
        sum((slope.to(dtype) * tangent).sum(-1) for slope, tangent in pairs if tangent is not None)
    ]


def _no_hvp(name: str, *_: Any) -> NoReturn:
    raise NotImplementedError(f"{name} has no second derivative")


def _refuse_all_pairs(name: str, call: Call) -> str:
    advice = "so pass paired=True or detach the boxes"
    return "" if call.paired else f"{name} has no derivative for all pairs, {advice}"


for _measure, _gradient in ((_box_overlap, _box_overlap_grad), (_box_iou, _box_iou_grad)):
    _rule = Gradient(
        _gradient, "a b", "grad", partial(_jvp, _gradient), partial(_no_hvp, _measure.name)
    )
    _refusal = partial(_refuse_all_pairs, _measure.name)
    _measure.torch = TorchRules(Derivative(_rule, "result", refusal=_refusal), vmap=[AsClouds("a")])
    _gradient.torch = TorchRules(_rule, vmap=[AsClouds("a")])
