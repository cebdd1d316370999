"""A call past PyTorch's dispatcher, which takes longer than a small operator does.

It is taken only where the dispatcher would go straight to the CPU's kernel.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _has_storage,
    _is_any_autocast_enabled,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad, profiler

from pointkit._calls.arrays import HOST
from pointkit._calls.description import Description
from pointkit._calls.torch_autograd import untraced
from pointkit._calls.torch_kernel import CODES, allocate, cpu_threads, empty_on_cpu


@untraced
def run_if_plain(operator: Description, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
    if (
        forward_ad._current_level >= 0
        or profiler._is_profiler_enabled
        or _are_functorch_transforms_active()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _is_any_autocast_enabled()
        or _is_tracing()
    ):
        return None
    handles = [*arguments]
    for at, _, _ in operator.arrays:
        value = arguments[at]
        if value is None and at in operator.optional:
            continue
        if (
            type(value) is not Tensor
            or not (value.is_cpu and _has_storage(value))
            or (value.requires_grad and torch.is_grad_enabled())
            or value.is_nested
            or value.is_neg()
            or not value.is_contiguous()
        ):
            return None
        address, code = value.data_ptr(), CODES.get(value.dtype)
        if not address or address % value.itemsize or code is None:
            return None
        handles[at] = address, code, value.shape, HOST
    if operator.found_sizes:
        make_outputs = partial(allocate, operator, empty_on_cpu, HOST)
        return operator.launch(arguments, tuple(handles), make_outputs, cpu_threads())
    # What `launch` does, a microsecond sooner.
    outputs, output_handles = allocate(operator, empty_on_cpu, HOST, arguments)
    operator.kernel(tuple(handles), output_handles, cpu_threads())
    return outputs
