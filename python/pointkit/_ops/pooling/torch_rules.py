"""How PyTorch sees these operators: their derivatives, vmap and autocast."""

import math

import torch
from torch import Tensor

from pointkit._calls.torch_derivatives import Call, Derivative, Gradient
from pointkit._calls.torch_register import register, register_result
from pointkit._calls.torch_vmap import AsClouds, shape_grows
from pointkit._ops.pooling.adaptive_max_pool3d import (
    Pooled,
    _adaptive_max_pool3d,
    _adaptive_max_pool3d_grad,
)


def _volumes(tensor: Tensor) -> Tensor:
    """Not `flatten`, which vectorized Hessians cannot batch."""
    return tensor.reshape(*tensor.shape[:-3], math.prod(tensor.shape[-3:]))


def _tangent(call: Call, x: Tensor) -> list[Tensor]:
    """An index outside its window has no part in the gradient."""
    indices = rest = call.indices.long()
    inside = torch.ones_like(indices, dtype=torch.bool)
    for axis in (-1, -2, -3):
        inputs, outputs = x.shape[axis], indices.shape[axis]
        place, rest = rest % inputs, rest // inputs
        window = torch.arange(outputs, device=x.device).view(outputs, *[1] * (-1 - axis))
        inside &= (window * inputs < (place + 1) * outputs) & (
            place * outputs < (window + 1) * inputs
        )
    inside &= rest == 0
    gathered = _volumes(x).gather(-1, _volumes(indices * inside)).reshape(indices.shape)
    return [gathered.where(inside, 0)]


_POOL = Gradient(_adaptive_max_pool3d_grad, "x", "grad_values", _tangent)
register(
    _adaptive_max_pool3d,
    Derivative(_POOL, "values", given=lambda call: {"input_shape": list(call.x.shape)}),
    AsClouds("x", 4),
)
register(_adaptive_max_pool3d_grad, _POOL, AsClouds("indices", 4, shape_grows("input_shape")))
register_result(Pooled)
