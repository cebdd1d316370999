from typing import NamedTuple

from pointkit._calls.arguments import index_check
from pointkit._calls.description import Array, Indices, OptionalArray, Outputs, gradients
from pointkit._calls.operator import operator


class ConvGradients(NamedTuple):
    grad_features: Array
    grad_weight: Array
    grad_bias: Array


@operator("y")
def _sparse_conv(
    features: Array, weight: Array, idx: Indices, bias: OptionalArray, check_indices: bool | None
) -> Outputs:
    return [((*idx.shape[:1], *weight.shape[:1]), features.dtype)]


@operator("grad_features grad_weight grad_bias")
def _sparse_conv_grad(
    features: Array,
    weight: Array,
    idx: Indices,
    grad_y: Array,
    check_indices: bool | None,
    for_features: bool,
    for_weight: bool,
    for_bias: bool,
) -> Outputs:
    of_bias = weight.shape[:1] if for_bias else (0,), weight.dtype
    return [*gradients((features, for_features), (weight, for_weight)), of_bias]


def sparse_conv(
    features: Array,
    weight: Array,
    idx: Indices,
    *,
    bias: OptionalArray = None,
    check_indices: bool | None = None,
) -> Array:
    """`y[m] = bias + the sum over j of weight[:, j] @ features[idx[m, j]]`.

    With a map from `kernel_map`, that is PyTorch's dense convolution at the output's sites. It has
    the same bits on every run and for every number of threads. It may fuse multiply and add, so
    instruction sets and devices agree only to rounding.

    Args:
        features: floats, (N, C_in). Half types are added up in float32.
        weight: floats, (C_out, *kernel_size, C_in).
        idx: (M, K) int32 or int64; -1 adds nothing.
        bias: floats, (C_out,).
        check_indices: whether any other index out of range raises `IndexError` or counts as -1.

    Returns:
        (M, C_out) in the dtype of `features`.
    """
    check = index_check("sparse_conv", check_indices)
    return _sparse_conv.run(features, weight, idx, bias, check)[0]


def sparse_conv_grad(
    features: Array,
    weight: Array,
    idx: Indices,
    grad_y: Array,
    *,
    check_indices: bool | None = None,
) -> ConvGradients:
    """The gradients of `sparse_conv`. That of the bias has the dtype of `weight`.

    Returns:
        `grad_features`, `grad_weight` and `grad_bias`.
    """
    check = index_check("sparse_conv_grad", check_indices)
    return ConvGradients(*_sparse_conv_grad.run(features, weight, idx, grad_y, check, *[True] * 3))
