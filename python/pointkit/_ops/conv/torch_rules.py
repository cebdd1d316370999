"""How PyTorch sees these operators: their derivatives, and what autocast narrows."""

from typing import Any

from torch import Tensor

from pointkit._calls.torch_register import Gradients, register, register_result
from pointkit._ops.conv import on_gpu
from pointkit._ops.conv.kernel_map import KernelMap, _kernel_map, _kernel_map_at
from pointkit._ops.conv.sparse_conv import ConvGradients, _sparse_conv, _sparse_conv_grad

register(_kernel_map)
register(_kernel_map_at, waits=lambda *_: True)  # for the span of the sites
register_result(KernelMap)

_OPERANDS = "features", "weight", "bias"


def _conv_backward(saved: Any, grad: Tensor) -> Gradients:
    wanted = (name in saved.wants for name in _OPERANDS)
    found = _sparse_conv_grad.run(saved.features, saved.weight, saved.idx, grad, False, *wanted)
    return dict(zip(_OPERANDS, found, strict=True))


register(
    _sparse_conv,
    backward=_conv_backward,
    saves="features weight idx",
    multiplies=" ".join(_OPERANDS),
    on_cuda=on_gpu.convolve,
)
register(
    _sparse_conv_grad, through="grad_features grad_weight grad_bias", on_cuda=on_gpu.differentiate
)
register_result(ConvGradients)
