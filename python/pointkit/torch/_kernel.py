"""What PyTorch's dispatcher calls: an operator on real tensors, and on fake ones."""

import math
from typing import Any

import torch

from pointkit import _core, _settings
from pointkit._operator import DTYPES, LARGE_OUTPUT_BYTES, Operator

_CODES = {getattr(torch, name): code for name, code in _core.DTYPE_CODES.items()}
_TORCH_DTYPES: dict[Any, Any] = {dtype: getattr(torch, name) for name, dtype in DTYPES.items()}
_CPU = torch.device("cpu")


def run_on_cpu(operator: Operator, *arguments: Any) -> Any:
    handles = list(arguments)
    copies = []  # alive until the kernel returns
    for at, name, _ in operator.arrays:
        tensor = arguments[at]
        if tensor is None:
            continue
        if not tensor.is_contiguous():
            tensor = tensor.contiguous()
            copies.append(tensor)
        code = _CODES.get(tensor.dtype)
        if code is None:
            raise TypeError(f"{operator.name}: {name} has the unsupported dtype {tensor.dtype}")
        handles[at] = tensor.data_ptr(), code, tensor.shape

    described = operator.describe_outputs(*arguments)
    outputs, output_handles = [], []
    try:
        for shape, given_dtype in described:
            dtype: Any = _TORCH_DTYPES.get(given_dtype, given_dtype)
            output = _empty_on_cpu(shape, dtype)
            outputs.append(output)
            output_handles.append((output.data_ptr(), _CODES[dtype], tuple(shape)))
    except (MemoryError, RuntimeError, TypeError):  # TypeError: more bytes than a size_t holds
        raise operator.no_room(arguments, described) from None
    threads = 0 if _settings.threads_are_set else torch.get_num_threads()
    operator.kernel(tuple(handles), tuple(output_handles), threads)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _empty_on_cpu(shape: Any, dtype: torch.dtype) -> torch.Tensor:
    size = math.prod(shape) * dtype.itemsize
    if size < LARGE_OUTPUT_BYTES:
        return torch.empty(size=shape, dtype=dtype, device=_CPU)  # by keyword: it parses faster
    # Resized and not viewed, because autograd forbids changing a returned view in place.
    return torch.frombuffer(_core.cached_bytes(size), dtype=dtype).resize_(shape)


def run_on_fakes(operator: Operator, *arguments: Any) -> Any:
    _check_devices(operator, arguments)
    lead = arguments[operator.lead]
    outputs = [
        lead.new_empty(shape, dtype=_TORCH_DTYPES.get(dtype, dtype))
        for shape, dtype in operator.describe_outputs(*arguments)
    ]
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def refuse(operator: Operator, *arguments: Any) -> None:
    """For the devices and layouts that have no kernel."""
    _check_devices(operator, arguments)
    for at, name, _ in operator.arrays:
        if arguments[at] is not None and arguments[at].layout != torch.strided:
            raise TypeError(f"{operator.name}: {name} must be dense, but is {arguments[at].layout}")
    device = arguments[operator.lead].device
    raise ValueError(f"{operator.name}: tensors must be on the CPU, but are on {device}")


def _check_devices(operator: Operator, arguments: tuple[Any, ...]) -> None:
    device = arguments[operator.lead].device
    for at, name, kind in operator.arrays:
        tensor = arguments[at]
        if tensor is None or (kind.endswith("counts") and tensor.is_cpu):
            continue
        if tensor.device != device:
            raise ValueError(
                f"{operator.name}: {name} is on {tensor.device}, "
                f"but {operator.lead_name} is on {device}"
            )
