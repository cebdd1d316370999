from typing import Any

from torch import Tensor

from pointkit._stack_group_points import _stack_group_points, _stack_group_points_grad
from pointkit.torch._register import Gradients, register

_LAYOUT = "features_batch_cnt indices indices_batch_cnt"


def _layout(saved: Any) -> list[Tensor]:
    return [getattr(saved, name) for name in _LAYOUT.split()]


def _scatter(saved: Any, grad: Tensor) -> Gradients:
    (scattered,) = _stack_group_points_grad.run(
        grad, *_layout(saved), False, saved.shapes["features"][0]
    )
    return {"features": scattered}


def _gather(saved: Any, grad: Tensor) -> Gradients:
    return {"grad_y": _stack_group_points.run(grad, *_layout(saved), False)[0]}


register(_stack_group_points, "y", backward=_scatter, saves=_LAYOUT)
register(_stack_group_points_grad, "grad_features", backward=_gather, saves=_LAYOUT)
