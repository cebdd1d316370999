"""Convolution of CUDA tensors: gathered rows times the weights, by PyTorch's matrix product.

Each function gets `core`, our own kernel, and calls it on no rows at all for its checks.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pointkit._calls.types import Tensor, torch
from pointkit._ops.gather.gradients import group_points_grad
from pointkit._ops.gather.group_points import group_points

# The gathered rows of one chunk: enough to fill a GPU, and at most 256 MiB in float32.
CHUNK_ELEMENTS = 2**26


def _chunks(idx: Tensor, channels: int) -> Iterator[slice]:
    rows = max(CHUNK_ELEMENTS // max(idx.shape[1] * channels, 1), 1)
    return (slice(first, first + rows) for first in range(0, len(idx), rows))


def _no_rows(tensor: Tensor) -> Tensor:
    return tensor[:0] if tensor.ndim == 2 else tensor


def convolve(
    core: Callable[..., Any],
    features: Tensor,
    weight: Tensor,
    idx: Tensor,
    bias: Tensor | None,
    check_indices: bool | None,
) -> Tensor:
    y: Tensor = core(features, weight, _no_rows(idx), bias, False).new_empty(len(idx), len(weight))
    matrix = weight.to(y.dtype).flatten(1).T
    for rows in _chunks(idx, features.shape[1]):
        gathered = group_points(features, idx[rows], check_indices=check_indices).flatten(1)
        if bias is None:
            torch.mm(gathered, matrix, out=y[rows])
        else:
            torch.addmm(bias.to(y.dtype), gathered, matrix, out=y[rows])
    return y


def differentiate(
    core: Callable[..., Any],
    features: Tensor,
    weight: Tensor,
    idx: Tensor,
    grad_y: Tensor,
    check_indices: bool | None,
    *wanted: bool,
) -> tuple[Tensor, ...]:
    do_agree = idx.shape[:1] == grad_y.shape[:1]
    unchecked = map(_no_rows, (idx, grad_y)) if do_agree else (idx, grad_y)
    core(features, weight, *unchecked, False, False, False, False)
    for_features, for_weight, for_bias = wanted
    wide = torch.promote_types(features.dtype, torch.float32)
    grad_y = grad_y.to(features.dtype)
    grad_features = features.new_zeros(features.shape if for_features else 0, dtype=wide)
    grad_weight = weight.new_zeros(weight.shape if for_weight else 0, dtype=wide)
    matrix = weight.to(features.dtype).flatten(1)
    for rows in _chunks(idx, features.shape[1]):
        part, grad = idx[rows], grad_y[rows]
        if for_features:
            spread = torch.mm(grad, matrix).view(*part.shape, features.shape[1])
            grad_features += group_points_grad(
                spread, part, len(features), check_indices=check_indices
            )
        if for_weight:
            gathered = group_points(features, part, check_indices=check_indices).flatten(1)
            grad_weight += torch.mm(grad.T, gathered).view(weight.shape)
    grad_bias = grad_y.sum(0, dtype=wide) if for_bias else weight.new_empty(0)
    return (
        grad_features.to(features.dtype),
        grad_weight.to(weight.dtype),
        grad_bias.to(weight.dtype),
    )
