"""What PyTorch's dispatcher calls: an operator on real tensors, and on fake ones."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from pointkit import _core, _settings
from pointkit._calls.arrays import LARGE_OUTPUT_BYTES, cached_bytes
from pointkit._calls.description import DTYPES, Description

CODES = {getattr(torch, name): code for name, code in _core.DTYPE_CODES.items()}
TORCH_DTYPES: dict[Any, Any] = {dtype: getattr(torch, name) for name, dtype in DTYPES.items()}
_CPU = torch.device("cpu")


def cpu_threads() -> int:
    return 0 if _settings.threads_are_set else torch.get_num_threads()


def run_on_cpu(operator: Description, *arguments: Any) -> Any:
    return _run(operator, arguments, empty_on_cpu, cpu_threads())


def run_on_cuda(operator: Description, *arguments: Any) -> Any:
    _check_devices(operator, arguments)
    lead = arguments[operator.lead]
    stream = torch.cuda.current_stream(lead.device).cuda_stream
    scratch = partial(lead.new_empty, dtype=torch.uint8)
    return _run(operator, arguments, lead.new_empty, (stream, scratch, _keep_for_this_stream))


def _keep_for_this_stream(memory: torch.Tensor) -> None:
    """An Index may be dropped while a search of it on another stream is still queued."""
    memory.record_stream(torch.cuda.current_stream(memory.device))


def _run(
    operator: Description, arguments: tuple[Any, ...], empty: Callable[..., Any], runtime: Any
) -> Any:
    handles = list(arguments)
    copies = []  # alive until the kernel returns
    for at, name, _ in operator.arrays:
        tensor = arguments[at]
        if tensor is None:
            continue
        address = tensor.data_ptr()
        if not tensor.is_contiguous() or address % tensor.itemsize:
            tensor = tensor.clone(memory_format=torch.contiguous_format)
            address = tensor.data_ptr()
            copies.append(tensor)
        code = CODES.get(tensor.dtype)
        if code is None:
            raise TypeError(f"{operator.name}: {name} has the unsupported dtype {tensor.dtype}")
        handles[at] = address, code, tensor.shape, tensor.get_device()

    make_outputs = partial(allocate, operator, empty, handles[operator.lead][-1])
    outputs = operator.launch(arguments, tuple(handles), make_outputs, runtime)
    return outputs[0] if len(outputs) == 1 else outputs


def allocate(
    operator: Description, empty: Callable[..., Any], device: int, arguments: Sequence[Any]
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    described = operator.describe_outputs(*arguments)
    outputs, handles = [], []
    try:
        for shape, given_dtype in described:
            dtype = TORCH_DTYPES.get(given_dtype, given_dtype)
            output = empty(size=shape, dtype=dtype)  # by keyword, which parses faster
            outputs.append(output)
            handles.append((output.data_ptr(), CODES[dtype], tuple(shape), device))
    except MemoryError:
        raise operator.no_room(arguments, described) from None
    return tuple(outputs), tuple(handles)


def empty_on_cpu(size: Any, dtype: torch.dtype) -> torch.Tensor:
    if (byte_count := math.prod(size) * dtype.itemsize) < LARGE_OUTPUT_BYTES:
        return torch.empty(size=size, dtype=dtype, device=_CPU)
    # Resized and not viewed, because autograd forbids changing a returned view in place.
    return torch.frombuffer(cached_bytes(byte_count), dtype=dtype).resize_(size)


def run_on_fakes(operator: Description, *arguments: Any) -> Any:
    _check_devices(operator, arguments)
    lead = arguments[operator.lead]
    found = [torch.library.get_ctx().new_dynamic_size() for _ in operator.found_sizes]
    outputs = [
        lead.new_empty(shape, dtype=TORCH_DTYPES.get(dtype, dtype))
        for shape, dtype in operator.describe_outputs(*arguments, *found)
    ]
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def refuse(operator: Description, *arguments: Any) -> None:
    """For the devices and layouts that have no kernel."""
    _check_devices(operator, arguments)
    for at, name, _ in operator.arrays:
        if arguments[at] is not None and arguments[at].layout != torch.strided:
            raise TypeError(f"{operator.name}: {name} must be dense, but is {arguments[at].layout}")
    device = arguments[operator.lead].device
    raise ValueError(f"{operator.name}: tensors must be on the CPU or CUDA, but are on {device}")


def _check_devices(operator: Description, arguments: tuple[Any, ...]) -> None:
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
