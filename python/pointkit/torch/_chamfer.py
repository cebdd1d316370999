from typing import Any

import torch
from torch import Tensor

from pointkit._chamfer import (
    ChamferDistance,
    ChamferGradients,
    _chamfer_distance,
    _chamfer_distance_grad,
    _chamfer_loss,
    _chamfer_loss_and_matches,
    _chamfer_loss_grad,
)
from pointkit.torch._register import Gradients, register, register_result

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
    _MATCHES,
    backward=_distance_backward,
    through="dist1 dist2",
    saves=f"{_CLOUDS} idx1 idx2",
    derive=_not_finite,
)
register(_chamfer_distance_grad, "grad_xyz1 grad_xyz2", through="grad_xyz1 grad_xyz2")
register(_chamfer_loss, "loss", backward=_loss_backward, saves=_CLOUDS)
register(
    _chamfer_loss_and_matches,
    f"loss {_MATCHES}",
    backward=_loss_backward,
    saves=f"{_CLOUDS} {_MATCHES}",
)
register(_chamfer_loss_grad, "grad_x grad_y", through="grad_x grad_y")
register_result(ChamferDistance)
register_result(ChamferGradients)
