"""The one path from a public function to the C++ core."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from pointkit import _core

Array: TypeAlias = Annotated[Any, "array"]
Counts: TypeAlias = Annotated[Any, "counts"]
OptionalCounts: TypeAlias = Annotated[Any, "optional counts"]

# The shape and dtype of each output. A dtype is an input's, or a name.
Outputs: TypeAlias = list[tuple[Sequence[int], Any]]

_NATIVE_DTYPES = frozenset(np.dtype(code) for code in "?bhilqBHILQefd")


class Operator:
    """Makes a function that describes an operator's outputs into the call of that operator.

    The function is named `_<operator>`. Its positional arguments go on to the binding of that name;
    keyword-only ones just shape the outputs. It sees arrays before the core has checked them, so it
    must take any shape without raising.
    """

    def __init__(self, describe_outputs: Callable[..., Outputs]) -> None:
        self.name = describe_outputs.__name__.removeprefix("_")
        self.describe_outputs = describe_outputs
        self.kernel = getattr(_core, self.name)
        self.arrays = [
            (position, name, kind.__metadata__[0])
            for position, (name, kind) in enumerate(describe_outputs.__annotations__.items())
            if hasattr(kind, "__metadata__")
        ]

    def __call__(self, *arguments: Any, **options: Any) -> tuple[Any, ...]:
        values = list(arguments)
        handles = list(arguments)
        for position, name, kind in self.arrays:
            value = values[position]
            if value is None and kind == "optional counts":
                continue
            if not (
                type(value) is np.ndarray and value.dtype in _NATIVE_DTYPES and value.flags.carray
            ):
                values[position] = value = self._packed(name, value, kind)
                handles[position] = _handle(value)
        outputs = tuple(
            [self._empty(*output) for output in self.describe_outputs(*values, **options)]
        )
        self.kernel(tuple(handles), tuple(map(_handle, outputs)), 0)
        return outputs

    def _packed(self, name: str, value: Any, kind: str) -> Any:
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"{self.name}: {name} is a masked array; fill or compress it first")
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{self.name}: {name} is not an array: {error}") from None
        if kind != "array" and array.size == 0:
            return array.astype(np.int64)  # NumPy takes [] for floats
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
        if dtype not in _NATIVE_DTYPES and dtype.type.__name__ != "bfloat16":
            came = type(value).__name__ if dtype.kind == "O" and array.ndim == 0 else dtype
            raise TypeError(f"{self.name}: {name} must be an array of real numbers, but is {came}")
        return np.require(array, dtype, "CA")

    def _empty(self, shape: Sequence[int], dtype: Any) -> Any:
        try:
            return np.empty(shape, dtype)
        except (ValueError, MemoryError):
            raise MemoryError(f"{self.name}: no room for a result of shape {shape}") from None


def _handle(array: Any) -> Any:
    """What bindings/arrays.h takes."""
    return array if array.dtype in _NATIVE_DTYPES else (array.view(np.uint16),)
