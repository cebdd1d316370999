"""What is written once about an operator: its parameters and its outputs."""

import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from pointkit._calls.linker import link

Array: TypeAlias = Annotated[Any, "array"]
OptionalArray: TypeAlias = Annotated[Any, "optional array"]
Indices: TypeAlias = Annotated[Any, "indices"]
OptionalIndices: TypeAlias = Annotated[Any, "optional indices"]
Counts: TypeAlias = Annotated[Any, "counts"]  # may be on the host, whatever the data is on
OptionalCounts: TypeAlias = Annotated[Any, "optional counts"]
# The size of an output, which is no argument: the core finds it in the data. These come last.
FoundSize: TypeAlias = Annotated[int, "found size"]

# The shape and dtype of each output. A dtype is an input's, or one of DTYPES.
Outputs: TypeAlias = list[tuple[Sequence[int], Any]]

# From a call's arguments to its outputs, and to what the bindings take for them.
Allocate: TypeAlias = Callable[[Sequence[Any]], tuple[tuple[Any, ...], tuple[Any, ...]]]

DTYPES = {name: np.dtype(name) for name in ("bool", "int32", "int64", "float32", "float64")}


def is_tensor(value: Any) -> bool:
    """Without importing torch, and in a way that torch.compile traces from PyTorch 2.4 on."""
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], "Tensor", ()))


def shape_of(value: Any) -> tuple[int, ...]:
    return tuple(value.shape if is_tensor(value) else np.shape(value))


def as_tuple(results: Any) -> tuple[Any, ...]:
    """PyTorch returns a single output bare."""
    return results if isinstance(results, tuple) else (results,)


def gradients(*inputs: tuple[Array, bool]) -> Outputs:
    """The gradient of each array, left empty unless it is wanted."""
    return [(array.shape if wanted else (0,), array.dtype) for array, wanted in inputs]


def distance_dtype(x: Array, y: Array) -> Any:
    return DTYPES["float64" if x.itemsize == 8 or y.itemsize == 8 else "float32"]


class Description:
    """An operator's outputs as a function of its arguments, and the kernel that fills them.

    The function is named `_<operator>`, and the binding of that name finds its parameters by name.
    It sees arrays before the core has checked them, so it must take any shape without raising. A
    parameter that is `Annotated[int, WORDS]` is a place in that tuple of words.
    """

    def __init__(
        self, describe_outputs: Callable[..., Outputs], outputs: Sequence[str], name: str = ""
    ) -> None:
        self.binding = describe_outputs.__name__.removeprefix("_")
        self.name = name or self.binding  # as users know it, for messages
        self.describe_outputs, self.outputs = describe_outputs, outputs
        kinds = {n: kind for n, kind in describe_outputs.__annotations__.items() if n != "return"}
        self.found_sizes = [name for name, kind in kinds.items() if kind == FoundSize]
        self.parameters = {name: kind for name, kind in kinds.items() if kind != FoundSize}
        self.arrays = [
            (position, name, kind.__metadata__[0])
            for position, (name, kind) in enumerate(self.parameters.items())
            if getattr(kind, "__origin__", None) is Any
        ]
        self.required = bytes(at for at, _, kind in self.arrays if not kind.startswith("optional"))
        self.optional = bytes(at for at, _, kind in self.arrays if kind.startswith("optional"))
        # The first array of data, or else of indices, decides the library and the device of a call.
        self.lead, self.lead_name, _ = min(self.arrays, key=lambda array: array[2] != "array")
        self.kernel = link(self.binding, self.parameters, outputs, self.found_sizes)

    def launch(
        self, arguments: Sequence[Any], handles: tuple[Any, ...], allocate: Allocate, runtime: Any
    ) -> tuple[Any, ...]:
        if not self.found_sizes:
            outputs, output_handles = allocate(arguments)
            self.kernel(handles, output_handles, runtime)
            return outputs

        def allocate_found(sizes: int | list[int]) -> tuple[Any, ...]:
            nonlocal outputs
            found = sizes if isinstance(sizes, list) else [sizes]
            outputs, output_handles = allocate((*arguments, *found))
            return output_handles

        self.kernel(handles, (allocate_found,), runtime)
        return outputs

    def no_room(self, arguments: Sequence[Any], described: Outputs) -> MemoryError:
        given = [(name, arguments[at]) for at, name, _ in self.arrays]
        inputs = ", ".join(f"{name} {tuple(a.shape)}" for name, a in given if a is not None)
        shapes = ", ".join(str(tuple(shape)) for shape, _ in described if 0 not in shape)
        return MemoryError(f"{self.name}: no room for {shapes}, from {inputs}")
