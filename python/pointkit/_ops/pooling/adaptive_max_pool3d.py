import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import (
    is_sequence,
    size,
)
from pointkit._calls.derivatives import (
    Call,
    Derivative,
    Gradient,
)
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import (
    Array,
    Indices,
    Tensor,
    torch,
)
from pointkit._calls.vmap import (
    AsClouds,
    shape_grows,
)
from pointkit._errors import argument_error

_KEEP = -1  # stands for None in an output size

_adaptive_max_pool3d = Operator("adaptive_max_pool3d")
_adaptive_max_pool3d_grad = Operator("adaptive_max_pool3d_grad")


@result
class Pooled(NamedTuple):
    values: Array
    indices: Array


def adaptive_max_pool3d(
    x: Array, output_size: int | Sequence[int | None], *, index_dtype: Any = np.int64
) -> Pooled:
    """Pool each volume to `output_size`, with PyTorch's values and indices.

    The first of equal maxima wins; in a window with NaNs, the last NaN.

    Args:
        x: (N, C, D, H, W) or (C, D, H, W) floats.
        output_size: one int for all three axes, or three, of which `None` keeps an axis's size.
        index_dtype: int64 or int32.

    Returns:
        `values` (..., Do, Ho, Wo), and `indices` of that shape, each `(d * H + h) * W + w`.
    """
    name = "adaptive_max_pool3d"
    given: Any = output_size
    if not is_sequence(given):
        shape = [size(name, "output_size", given)] * 3
    elif len(given) == 3:
        shape = [_KEEP if n is None else size(name, "output_size", n) for n in given]
    else:
        raise argument_error(
            ValueError, name, "output_size", f"must be an int or three sizes, but is {given}"
        )
    return Pooled(*_adaptive_max_pool3d(x, shape, index_dtype))


def adaptive_max_pool3d_grad(
    grad_values: Array,
    indices: Indices,
    input_shape: Sequence[int],
    *,
    check_indices: bool | None = None,
) -> Array:
    """The gradient of `adaptive_max_pool3d`.

    Args:
        grad_values: (..., Do, Ho, Wo) floats.
        indices: int32 or int64 of that shape; -1 adds nothing.
        input_shape: the shape of the array that was pooled.
        check_indices: whether an index outside its own window raises `IndexError` or counts as -1.

    Returns:
        An array of `input_shape`, in the dtype of `grad_values`.
    """
    name = "adaptive_max_pool3d_grad"
    if not is_sequence(input_shape):
        reason = f"must be a sequence of ints, but is {type(input_shape).__name__}"
        raise argument_error(TypeError, name, "input_shape", reason)
    shape = [size(name, "input_shape", n) for n in input_shape]
    return _adaptive_max_pool3d_grad(grad_values, indices, check_indices, shape)[0]


def _volumes(tensor: Tensor) -> Tensor:
    """Not `flatten`, which vectorized Hessians cannot batch."""
    return tensor.reshape(*tensor.shape[:-3], math.prod(tensor.shape[-3:]))


def _jvp(call: Call, x: Tensor) -> list[Tensor]:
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


_GRADIENT = Gradient(_adaptive_max_pool3d_grad, "x", "grad_values", _jvp)
_adaptive_max_pool3d.torch = TorchRules(
    Derivative(_GRADIENT, "values", given=lambda call: {"input_shape": list(call.x.shape)}),
    vmap=[AsClouds("x", 4)],
)
_adaptive_max_pool3d_grad.torch = TorchRules(
    _GRADIENT, vmap=[AsClouds("indices", 4, shape_grows("input_shape"))]
)
