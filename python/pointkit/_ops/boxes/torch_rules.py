"""How PyTorch sees these operators: their derivatives, vmap and autocast."""

from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from pointkit._calls.operator import Operator
from pointkit._calls.torch_derivatives import Call, Derivative, Gradient, Move, run
from pointkit._calls.torch_register import register, register_result
from pointkit._calls.torch_vmap import AsClouds, as_queries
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


def _measure_tangent(gradient: Operator, call: Call, *moves: Move) -> list[Any]:
    """Each result depends on one pair, so the gradient of their sum is the whole Jacobian."""
    dtype = torch.promote_types(torch.promote_types(call.a.dtype, call.b.dtype), torch.float)
    slopes = run(gradient, call, grad=call.a.new_ones(call.seed_shapes[0], dtype=dtype))
    pairs = zip(slopes, moves, strict=True)
    return [sum((slope.to(dtype) * move).sum(-1) for slope, move in pairs if move is not None)]


def _no_curvature(name: str, *_: Any) -> NoReturn:
    raise NotImplementedError(f"{name} has no second derivative")


def _refuse_all_pairs(name: str, call: Call) -> str:
    advice = "so pass paired=True or detach the boxes"
    return "" if call.paired else f"{name} has no derivative for all pairs, {advice}"


for measure, gradient in ((_box_overlap, _box_overlap_grad), (_box_iou, _box_iou_grad)):
    formulas = partial(_measure_tangent, gradient), partial(_no_curvature, measure.name)
    rule = Gradient(gradient, "a b", "grad", *formulas)
    refusal = partial(_refuse_all_pairs, measure.name)
    register(measure, Derivative(rule, "result", refusal=refusal), AsClouds("a"))
    register(gradient, rule, AsClouds("a"))
register_result(BoxGradients)

register(_nms)
register(_points_in_boxes, None, as_queries("points", counts="point_counts"), AsClouds("points"))
register(_box_query, None, as_queries("boxes", counts="box_counts"), AsClouds("boxes"))
register_result(BoxPoints)


def _pool_tangent(call: Call, features: Tensor) -> tuple[Tensor, ...]:
    cells = list(call.seed_shapes[0][-4:-1])
    return run(_roi_pool, call, features=features, ranked_by=call.features, output_size=cells)


def _ranking(call: Call) -> dict[str, Any]:
    return {} if call.ranked_by is None else {"features": call.ranked_by}


# Boxes and points are no operands: a point's cell does not change under a small move.
_POOL = Gradient(_roi_pool_grad, "features", "grad_y", _pool_tangent)
register(
    _roi_pool,
    Derivative(_POOL, "y", given=_ranking),
    as_queries("boxes", counts="box_counts"),
    AsClouds("boxes"),
    sums="features",
    when={"reduce": SUM},
)
register(_roi_pool_grad, _POOL, AsClouds("boxes"))
