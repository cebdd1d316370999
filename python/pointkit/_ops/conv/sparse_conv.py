from collections.abc import Sequence
from typing import NamedTuple

from pointkit._calls.derivatives import (
    Call,
    Derivative,
    Gradient,
    Tangent,
    gradient_at_tangents,
    multilinear,
)
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices, OptionalArray, Tensor
from pointkit._calls.vmap import as_queries
from pointkit._ops.conv import on_gpu

_sparse_conv = Operator("sparse_conv")
_sparse_conv_grad = Operator("sparse_conv_grad")


@result
class ConvGradients(NamedTuple):
    grad_features: Array
    grad_weight: Array
    grad_bias: Array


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
    return _sparse_conv(features, weight, idx, bias, check_indices)[0]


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
    return ConvGradients(
        *_sparse_conv_grad(features, weight, idx, grad_y, check_indices, True, True, True)
    )


_product_jvp = multilinear(_sparse_conv, "features weight", bias=None)


def _jvp(call: Call, features: Tangent, weight: Tangent, bias: Tangent) -> Sequence[Tensor]:
    products = _product_jvp(call, features, weight)
    return products if bias is None else [sum(products, bias.expand(call.cotangent_shapes[0]))]


_HVP = gradient_at_tangents(_sparse_conv_grad, "features weight", for_bias=False)
_GRADIENT = Gradient(_sparse_conv_grad, "features weight bias", "grad_y", _jvp, _HVP)
_sparse_conv.torch = TorchRules(
    Derivative(_GRADIENT, "y"),
    vmap=[as_queries("idx")],
    multiplies="features weight bias",
    on_cuda=on_gpu.convolve,
)
_sparse_conv_grad.torch = TorchRules(_GRADIENT, on_cuda=on_gpu.differentiate)
