"""How PyTorch sees these operators: their derivatives, and what autocast widens."""

from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch_register import Gradients, register, register_result
from pointkit._ops.search.chamfer import (
    ChamferDistance,
    ChamferGradients,
    _chamfer_distance,
    _chamfer_distance_grad,
    _chamfer_loss,
    _chamfer_loss_and_matches,
    _chamfer_loss_grad,
)
from pointkit._ops.search.farthest_point_sample import _farthest_point_sample
from pointkit._ops.search.neighbours import Neighbours, _ball_query, _knn, _knn_grad

_MATCHES = "dist1 dist2 idx1 idx2"
_CLOUDS = "x y x_counts y_counts"


def _not_finite(dist1: Tensor, dist2: Tensor, *_: Tensor) -> dict[str, Tensor]:
    return {"lost_x": dist1.isnan(), "lost_y": dist2.isnan()}


def _distance_backward(saved: Any, *grads: Tensor | None) -> Gradients:
    lost = saved.lost_x, saved.lost_y
    given = next(grad for grad in grads if grad is not None)
    gradients = _chamfer_distance_grad.run(
        saved.x,
        saved.y,
        saved.idx1,
        saved.idx2,
        *(
            given.new_zeros(mask.shape) if g is None else g
            for g, mask in zip(grads, lost, strict=True)
        ),
        saved.x_counts,
        saved.y_counts,
        False,
        "x" in saved.wants,
        "y" in saved.wants,
        saved.norm,
    )
    # A point that is not finite has no neighbour and so no term, but a gradient scaler must see it.
    return {
        name: gradient.masked_fill_(mask.unsqueeze(-1), torch.nan)
        for name, gradient, mask in zip("xy", gradients, lost, strict=True)
        if name in saved.wants
    }


def _settings(saved: Any) -> tuple[Any, ...]:
    return saved.x_counts, saved.y_counts, saved.squared, saved.directions, saved.reduction, False


def _loss_backward(saved: Any, grad: Tensor) -> Gradients:
    if hasattr(saved, "idx1"):
        matches = [getattr(saved, name) for name in _MATCHES.split()]
    else:  # a program that was exported without gradients, and is now trained
        _, *matches = _chamfer_loss_and_matches.run(
            saved.x, saved.y, *_settings(saved), saved.index_key
        )
    grad_x, grad_y = _chamfer_loss_grad.run(
        saved.x, saved.y, *matches, grad, *_settings(saved), "x" in saved.wants, "y" in saved.wants
    )
    return {"x": grad_x, "y": grad_y}


register(
    _chamfer_distance,
    backward=_distance_backward,
    through="dist1 dist2",
    saves=f"{_CLOUDS} idx1 idx2",
    derive=_not_finite,
)
register(_chamfer_distance_grad, through="grad_xyz1 grad_xyz2")
register(_chamfer_loss, backward=_loss_backward, saves=_CLOUDS)
register(
    _chamfer_loss_and_matches,
    backward=_loss_backward,
    saves=f"{_CLOUDS} {_MATCHES}",
)
register(_chamfer_loss_grad, through="grad_x grad_y")
register_result(ChamferDistance)
register_result(ChamferGradients)


_SEARCHED = "query points query_counts point_counts"


def _lost_queries(dist: Tensor, _idx: Tensor) -> dict[str, Tensor]:
    return {"lost": dist[..., :1].isnan().any(-1, keepdim=True)}


def _neighbours_backward(saved: Any, grad: Tensor) -> Gradients:
    clouds = [getattr(saved, name) for name in _SEARCHED.split()]
    wanted = "query" in saved.wants, "points" in saved.wants
    for_query, for_points = _knn_grad.run(
        *clouds, saved.idx, grad, getattr(saved, "norm", 2), False, *wanted
    )
    if wanted[0]:
        for_query.masked_fill_(saved.lost, torch.nan)
    return {"query": for_query, "points": for_points}


for search in (_knn, _ball_query):
    register(search, backward=_neighbours_backward, saves=f"{_SEARCHED} idx", derive=_lost_queries)
register(_knn_grad, through="grad_query grad_points")
register_result(Neighbours)


register(_farthest_point_sample)
