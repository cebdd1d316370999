"""The one path from a public function to the C++ core."""

import math
import sys
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Annotated, Any, TypeAlias

import numpy as np

from pointkit import _core
from pointkit._arguments import refuse_masked

Array: TypeAlias = Annotated[Any, "array"]
OptionalArray: TypeAlias = Annotated[Any, "optional array"]
Indices: TypeAlias = Annotated[Any, "indices"]
Counts: TypeAlias = Annotated[Any, "counts"]  # may be on the host, whatever the data is on
OptionalCounts: TypeAlias = Annotated[Any, "optional counts"]

# The shape and dtype of each output. A dtype is an input's, or one of DTYPES.
Outputs: TypeAlias = list[tuple[Sequence[int], Any]]

# From a call's arguments to its outputs, and to what the bindings take for them.
Allocate: TypeAlias = Callable[[Sequence[Any]], tuple[tuple[Any, ...], tuple[Any, ...]]]

DTYPES = {name: np.dtype(name) for name in ("int32", "int64", "float32", "float64")}

_ACCEPTED = "bool, integers, float16, bfloat16, float32 or float64"
_NATIVE_DTYPES = frozenset(np.dtype(code) for code in "?bhilqBHILQefd")


# Faulting in fresh pages takes longer than most operators do, so larger outputs reuse memory.
LARGE_OUTPUT_BYTES = 2**18

_DEFAULT_THREADS = 0
_HOST = -1


def is_tensor(value: Any) -> bool:
    """Without importing torch, and in a way that torch.compile traces from PyTorch 2.4 on."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def gradients(*inputs: tuple[Array, bool]) -> Outputs:
    """The gradient of each array, left empty unless it is wanted."""
    return [(array.shape if wanted else (0,), array.dtype) for array, wanted in inputs]


def distance_dtype(x: Array, y: Array) -> Any:
    return DTYPES["float64" if x.itemsize == 8 or y.itemsize == 8 else "float32"]


class Operator:
    """Turns a function that describes an operator's outputs into the operator.

    The function is named `_<operator>`, and its arguments go on to the binding of that name. It
    sees arrays before the core has checked them, so it must take any shape without raising. If it
    has a last parameter `rows`, that is no argument: the core finds it in the data.
    """

    def __init__(self, describe_outputs: Callable[..., Outputs]) -> None:
        self.binding = describe_outputs.__name__.removeprefix("_")
        self.name = self.binding.removesuffix("_and_matches")  # as users know it, for messages
        self.describe_outputs = describe_outputs
        self.kernel = getattr(_core, self.binding)
        self.parameters = dict(describe_outputs.__annotations__)
        del self.parameters["return"]
        self.finds_rows = self.parameters.pop("rows", None) is not None
        self.arrays = [
            (position, name, kind.__metadata__[0])
            for position, (name, kind) in enumerate(self.parameters.items())
            if hasattr(kind, "__metadata__")
        ]
        self._required = bytes(at for at, _, kind in self.arrays if not kind.startswith("optional"))
        self._optional = bytes(at for at, _, kind in self.arrays if kind.startswith("optional"))
        # The first array of data decides the library and the device of a call.
        self.lead, self.lead_name = next(a[:2] for a in self.arrays if a[2] == "array")

    def run(self, *arguments: Any) -> tuple[Any, ...]:
        if is_tensor(arguments[self.lead]):
            # This import registers the operators, also when torch.compile is tracing it.
            import pointkit.torch._call

            return pointkit.torch._call.call(self, arguments)
        # Tiny calls are timed in microseconds, so arrays that need no care take a short way.
        if not _core.are_ready(arguments, self._required, self._optional):
            return self._run_packed(list(arguments))
        if self.finds_rows:
            return self.launch(arguments, arguments, self._allocate_with_handles, _DEFAULT_THREADS)
        outputs = self._allocate(arguments)
        self.kernel(arguments, outputs, _DEFAULT_THREADS)
        return outputs

    def _run_packed(self, arguments: list[Any]) -> tuple[Any, ...]:
        handles = arguments.copy()
        for position, name, kind in self.arrays:
            if arguments[position] is not None or not kind.startswith("optional"):
                arguments[position] = self.packed(name, arguments[position], kind)
                handles[position] = _handle(arguments[position])
        return self.launch(arguments, tuple(handles), self._allocate_with_handles, _DEFAULT_THREADS)

    def launch(
        self, arguments: Sequence[Any], handles: tuple[Any, ...], allocate: Allocate, runtime: Any
    ) -> tuple[Any, ...]:
        if not self.finds_rows:
            outputs, output_handles = allocate(arguments)
            self.kernel(handles, output_handles, runtime)
            return outputs

        def allocate_rows(rows: int) -> tuple[Any, ...]:
            nonlocal outputs
            outputs, output_handles = allocate((*arguments, rows))
            return output_handles

        self.kernel(handles, (allocate_rows,), runtime)
        return outputs

    def _allocate_with_handles(self, arguments: Sequence[Any]) -> tuple[Any, Any]:
        outputs = self._allocate(arguments)
        return outputs, tuple(map(_handle, outputs))

    def packed(self, name: str, value: Any, kind: str) -> Any:
        if is_tensor(value) and not (kind.endswith("counts") and value.is_cpu):
            raise TypeError(f"{self.name}: {name} is a torch tensor, but {self.lead_name} is not")
        if (
            kind.endswith("array")
            and isinstance(value, (list, tuple))
            and any(map(is_tensor, value[:1]))
        ):
            raise TypeError(
                f"{self.name}: {name} is a list of tensors; stack them, or join them with counts"
            )
        refuse_masked(self.name, name, value)
        try:
            array = np.asarray(value, order="C")
        except ValueError as error:
            raise ValueError(
                f"{self.name}: {name} is not an array; join clouds of different sizes with "
                f"counts ({error})"
            ) from None
        if not kind.endswith("array") and array.size == 0 and array is not value:
            return array.astype(np.int64)  # NumPy takes [] for floats
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
        if dtype not in _NATIVE_DTYPES and dtype.type.__name__ != "bfloat16":
            came = type(value).__name__ if dtype.kind == "O" and array.ndim == 0 else dtype
            raise TypeError(f"{self.name}: {name} must be an array of {_ACCEPTED}, but is {came}")
        return array if array.dtype.isnative and array.flags.aligned else array.astype(dtype)

    def _allocate(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        described = self.describe_outputs(*arguments)
        try:
            return tuple(starmap(_empty, described))
        except (ValueError, MemoryError):
            raise self.no_room(arguments, described) from None

    def no_room(self, arguments: Sequence[Any], described: Outputs) -> MemoryError:
        given = [(name, arguments[at]) for at, name, _ in self.arrays]
        inputs = ", ".join(f"{name} {tuple(a.shape)}" for name, a in given if a is not None)
        shapes = ", ".join(str(tuple(shape)) for shape, _ in described)
        return MemoryError(f"{self.name}: no room for {shapes}, from {inputs}")


def _empty(shape: Sequence[int], dtype: Any) -> Any:
    byte_count = math.prod(shape) * dtype.itemsize
    if byte_count < LARGE_OUTPUT_BYTES:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, cached_bytes(byte_count))


def cached_bytes(count: int) -> Any:
    if count >= 2**63:
        raise MemoryError
    return _core.cached_bytes(count)


def _handle(array: Any) -> Any:
    """What bindings/arrays.h takes."""
    if array.dtype in _NATIVE_DTYPES:
        return array
    return array.ctypes.data, _core.DTYPE_CODES["bfloat16"], array.shape, _HOST
