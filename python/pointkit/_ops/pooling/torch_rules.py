"""How PyTorch sees these operators: their derivatives, and what autocast widens."""

import math
from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch_register import Gradients, register, register_result
from pointkit._ops.pooling.adaptive_max_pool3d import (
    Pooled,
    _adaptive_max_pool3d,
    _adaptive_max_pool3d_grad,
)


def _scatter(saved: Any, grad: Tensor) -> Gradients:
    return {
        "x": _adaptive_max_pool3d_grad.run(grad, saved.indices, False, list(saved.shapes["x"]))[0]
    }


def _volumes(tensor: Tensor) -> Tensor:
    """Not `flatten`, which vectorized Hessians cannot batch."""
    return tensor.reshape(*tensor.shape[:-3], math.prod(tensor.shape[-3:]))


def _gather(saved: Any, grad: Tensor) -> Gradients:
    """The second derivative. An index outside its window had no part in the first."""
    indices = rest = saved.indices.long()
    inside = torch.ones_like(indices, dtype=torch.bool)
    for axis in (-1, -2, -3):
        inputs, outputs = grad.shape[axis], indices.shape[axis]
        place, rest = rest % inputs, rest // inputs
        window = torch.arange(outputs, device=grad.device).view(outputs, *[1] * (-1 - axis))
        inside &= (window * inputs < (place + 1) * outputs) & (
            place * outputs < (window + 1) * inputs
        )
    inside &= rest == 0
    gathered = _volumes(grad).gather(-1, _volumes(indices * inside)).view(indices.shape)
    return {"grad_values": gathered.where(inside, 0)}


register(_adaptive_max_pool3d, backward=_scatter, saves="indices")
register(_adaptive_max_pool3d_grad, backward=_gather, saves="indices")
register_result(Pooled)
