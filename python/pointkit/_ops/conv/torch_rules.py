"""How PyTorch sees these operators: their derivatives, vmap and autocast."""

from collections.abc import Sequence

from torch import Tensor

from pointkit._calls.torch_derivatives import (
    Call,
    Derivative,
    Gradient,
    Move,
    at_the_moves,
    multilinear,
)
from pointkit._calls.torch_register import register, register_result
from pointkit._calls.torch_vmap import as_queries
from pointkit._ops.conv import on_gpu
from pointkit._ops.conv.kernel_map import KernelMap, _kernel_map, _kernel_map_at
from pointkit._ops.conv.sparse_conv import ConvGradients, _sparse_conv, _sparse_conv_grad

register(_kernel_map)
register(_kernel_map_at, waits=lambda *_: True)  # for the span of the sites
register_result(KernelMap)

_product_tangent = multilinear(_sparse_conv, "features weight", bias=None)


def _tangent(call: Call, features: Move, weight: Move, bias: Move) -> Sequence[Tensor]:
    products = _product_tangent(call, features, weight)
    return products if bias is None else [sum(products, bias.expand(call.seed_shapes[0]))]


_CONV = Gradient(
    _sparse_conv_grad,
    "features weight bias",
    "grad_y",
    _tangent,
    at_the_moves(_sparse_conv_grad, "features weight", for_bias=False),
)
register(
    _sparse_conv,
    Derivative(_CONV, "y"),
    as_queries("idx"),
    multiplies="features weight bias",
    on_cuda=on_gpu.convolve,
)
register(_sparse_conv_grad, _CONV, on_cuda=on_gpu.differentiate)
register_result(ConvGradients)
