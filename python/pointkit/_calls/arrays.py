"""A call on NumPy arrays."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from pointkit import _core
from pointkit._calls.arguments import refuse_masked
from pointkit._calls.description import Description, is_tensor

_ACCEPTED = "bool, integers, float16, bfloat16, float32 or float64"
_NATIVE_DTYPES = frozenset(np.dtype(code) for code in "?bhilqBHILQefd")

# Faulting in fresh pages takes longer than most operators do, so larger outputs reuse memory.
LARGE_OUTPUT_BYTES = 2**18

_DEFAULT_THREADS = 0
HOST = -1


def call(operator: Description, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    # Tiny calls are timed in microseconds, so arrays that need no care take a short way.
    if not _core.are_ready(arguments, operator.required, operator.optional):
        return _call_packed(operator, list(arguments))
    if operator.found_sizes:
        allocate = partial(_allocate_with_handles, operator)
        return operator.launch(arguments, arguments, allocate, _DEFAULT_THREADS)
    outputs = _allocate(operator, arguments)
    operator.kernel(arguments, outputs, _DEFAULT_THREADS)
    return outputs


def _call_packed(operator: Description, arguments: list[Any]) -> tuple[Any, ...]:
    handles = arguments.copy()
    for position, name, kind in operator.arrays:
        if arguments[position] is not None or not kind.startswith("optional"):
            arguments[position] = packed(operator, name, arguments[position], kind)
            handles[position] = _handle(arguments[position])
    allocate = partial(_allocate_with_handles, operator)
    return operator.launch(arguments, tuple(handles), allocate, _DEFAULT_THREADS)


def _allocate_with_handles(operator: Description, arguments: Sequence[Any]) -> tuple[Any, Any]:
    outputs = _allocate(operator, arguments)
    return outputs, tuple(map(_handle, outputs))


def packed(operator: Description, name: str, value: Any, kind: str) -> Any:
    if is_tensor(value) and not (kind.endswith("counts") and value.is_cpu):
        raise TypeError(
            f"{operator.name}: {name} is a torch tensor, but {operator.lead_name} is not"
        )
    if (
        kind.endswith("array")
        and isinstance(value, (list, tuple))
        and any(map(is_tensor, value[:1]))
    ):
        raise TypeError(
            f"{operator.name}: {name} is a list of tensors; stack them, or join them with counts"
        )
    refuse_masked(operator.name, name, value)
    try:
        array = np.asarray(value, order="C")
    except ValueError as error:
        raise ValueError(
            f"{operator.name}: {name} is not an array; join clouds of different sizes with "
            f"counts ({error})"
        ) from None
    if not kind.endswith("array") and array.size == 0 and array is not value:
        return array.astype(np.int64)  # NumPy takes [] for floats
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if dtype not in _NATIVE_DTYPES and dtype.type.__name__ != "bfloat16":
        came = type(value).__name__ if dtype.kind == "O" and array.ndim == 0 else dtype
        raise TypeError(f"{operator.name}: {name} must be an array of {_ACCEPTED}, but is {came}")
    return array if array.dtype.isnative and array.flags.aligned else array.astype(dtype)


def _allocate(operator: Description, arguments: Sequence[Any]) -> tuple[Any, ...]:
    described = operator.describe_outputs(*arguments)
    # Tiny calls are quickest if NumPy is asked first, and the sizes are looked at afterwards.
    try:
        outputs = tuple(starmap(np.empty, described))
        for output in outputs:
            if output.nbytes >= LARGE_OUTPUT_BYTES:
                break
        else:
            return outputs
        del outputs, output  # or a result would need its address space twice
    except (ValueError, MemoryError):
        pass  # the cache may hold the room
    try:
        return tuple(starmap(_empty, described))
    except (ValueError, MemoryError):
        raise operator.no_room(arguments, described) from None


def _empty(shape: Sequence[int], dtype: Any) -> Any:
    byte_count = math.prod(shape) * dtype.itemsize
    return np.ndarray(
        shape, dtype, cached_bytes(byte_count) if byte_count >= LARGE_OUTPUT_BYTES else None
    )


def cached_bytes(count: int) -> Any:
    if count >= 2**63:
        raise MemoryError
    return _core.cached_bytes(count)


def _handle(array: Any) -> Any:
    """What bindings/arrays.h takes."""
    if array.dtype in _NATIVE_DTYPES:
        return array
    return array.ctypes.data, _core.DTYPE_CODES["bfloat16"], array.shape, HOST
