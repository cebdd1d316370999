"""How PyTorch sees these operators: their derivatives, and what autocast widens."""

from functools import partial
from typing import Any

from torch import Tensor

from pointkit._calls.operator import Operator
from pointkit._calls.torch_register import Gradients, register, register_result
from pointkit._ops.boxes.nms import _nms
from pointkit._ops.boxes.overlap import (
    BoxGradients,
    _box_iou,
    _box_iou_grad,
    _box_overlap,
    _box_overlap_grad,
)
from pointkit._ops.boxes.points_in_boxes import BoxPoints, _box_query, _points_in_boxes
from pointkit._ops.boxes.roi_pool import _roi_pool, _roi_pool_grad
from pointkit._ops.reductions import SUM


def _measure_backward(gradient: Operator, saved: Any, grad: Tensor) -> Gradients:
    if not saved.paired:
        name = gradient.name.removesuffix("_grad")
        raise NotImplementedError(
            f"{name} has no derivative for all pairs, so pass paired=True or detach the boxes"
        )
    grad_a, grad_b = gradient.run(saved.a, saved.b, grad, saved.bev)
    return {"a": grad_a, "b": grad_b}


for measure, gradient in ((_box_overlap, _box_overlap_grad), (_box_iou, _box_iou_grad)):
    register(measure, backward=partial(_measure_backward, gradient), saves="a b")
    register(gradient, through="grad_a grad_b")
register_result(BoxGradients)

register(_nms)
register(_points_in_boxes)
register(_box_query)
register_result(BoxPoints)

_SCENE = "boxes points features box_counts point_counts"


def _roi_pool_backward(saved: Any, grad: Tensor) -> Gradients:
    found = None
    if "features" in saved.wants:
        scene = [getattr(saved, name) for name in _SCENE.split()]
        (found,) = _roi_pool_grad.run(*scene, saved.reduce, saved.max_points, False, grad)
    # A point's cell does not change under a small move.
    return {"boxes": None, "points": None, "features": found}


register(
    _roi_pool, backward=_roi_pool_backward, saves=_SCENE, sums="features", when={"reduce": SUM}
)
register(_roi_pool_grad)
