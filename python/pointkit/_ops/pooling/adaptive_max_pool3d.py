from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import index_check, index_dtype_name, is_sequence, size
from pointkit._calls.description import DTYPES, Array, Indices, Outputs
from pointkit._calls.operator import operator

_KEEP = -1  # stands for None in an output size


class Pooled(NamedTuple):
    values: Array
    indices: Array


@operator("values indices")
def _adaptive_max_pool3d(x: Array, output_size: list[int], index_dtype: str) -> Outputs:
    shape = x.shape
    if len(shape) >= 3:
        depth, height, width = output_size
        shape = (
            *shape[:-3],
            shape[-3] if depth == _KEEP else depth,
            shape[-2] if height == _KEEP else height,
            shape[-1] if width == _KEEP else width,
        )
    return [(shape, x.dtype), (shape, DTYPES[index_dtype])]


@operator("grad_x")
def _adaptive_max_pool3d_grad(
    grad_values: Array, indices: Indices, check_indices: bool | None, input_shape: list[int]
) -> Outputs:
    return [(input_shape, grad_values.dtype)]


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
        sizes = [size(name, "output_size", given)] * 3
    elif len(given) == 3:
        sizes = [_KEEP if n is None else size(name, "output_size", n) for n in given]
    else:
        raise ValueError(f"{name}: output_size must be an int or three sizes, but is {given}")
    dtype = index_dtype_name(name, "index_dtype", index_dtype)
    return Pooled(*_adaptive_max_pool3d.run(x, sizes, dtype))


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
        came = type(input_shape).__name__
        raise TypeError(f"{name}: input_shape must be a sequence of ints, but is {came}")
    shape = [size(name, "input_shape", n) for n in input_shape]
    check = index_check(name, check_indices)
    return _adaptive_max_pool3d_grad.run(grad_values, indices, check, shape)[0]
