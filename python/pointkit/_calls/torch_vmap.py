"""An operator under `torch.vmap`: one call for all examples, where they fit an axis that it has."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor

from pointkit._calls.description import Description, Outputs, as_tuple
from pointkit._calls.torch_kernel import TORCH_DTYPES

# Each output, and its axis of examples, or None if all share it.
Results: TypeAlias = list[tuple[Tensor, int | None]]
Form: TypeAlias = Literal["single", "padded", "stacked"]

# Work on this many elements takes about as long as one more call does.
_LOOP_ELEMENTS = 2**12


class Examples(NamedTuple):
    """A call's arguments by name. The `mapped` ones have the examples on their first axis."""

    operator: Description
    overload: Any
    size: int
    arguments: dict[str, Any]
    mapped: frozenset[str]

    def run(self, changes: dict[str, Any]) -> tuple[Tensor, ...]:
        return as_tuple(self.overload(*(self.arguments | changes).values()))

    def arrays(self) -> list[str]:
        return [name for _, name, _ in self.operator.arrays if self.arguments[name] is not None]

    def shape(self, name: str) -> Sequence[int]:
        """Of one example."""
        shape: Sequence[int] = self.arguments[name].shape
        return shape[1:] if name in self.mapped else shape

    def stacked(self, name: str) -> Tensor:
        array: Tensor = self.arguments[name]
        return array if name in self.mapped else array.expand(self.size, *array.shape)

    def joined(self, name: str) -> Tensor:
        first, *rest = self.shape(name) or (1,)
        return self.stacked(name).reshape(self.size * first, *rest)

    def form(self, name: str, rank: int) -> Form:
        """Of the clouds, if the array `name` has that rank for a single one."""
        if len(self.shape(name)) != rank:
            return "padded"
        counts = [name for _, name, kind in self.operator.arrays if kind.endswith("counts")]
        return "stacked" if any(self.arguments[name] is not None for name in counts) else "single"

    def share_a_large_array(self) -> bool:
        """A loop is then as fast as one call on a copy for each example, and needs no copies."""
        sizes = {name: self.arguments[name].numel() for name in self.arrays()}
        own = sum(sizes.pop(name) for name in self.mapped)
        shared = sum(sizes.values())
        return bool(shared > _LOOP_ELEMENTS and shared * self.size > own)

    def described(self) -> Outputs:
        """The outputs of one example."""
        outlines = {}
        for name in self.mapped:
            shape, dtype = self.shape(name), self.arguments[name].dtype
            outlines[name] = SimpleNamespace(
                shape=shape, ndim=len(shape), dtype=dtype, itemsize=dtype.itemsize
            )
        return self.operator.describe_outputs(*(self.arguments | outlines).values())

    def split(self, outputs: Sequence[Tensor]) -> Results:
        pairs = zip(outputs, self.described(), strict=True)
        return [(y.reshape(self.size, *shape), 0) for y, (shape, _) in pairs]


Fold: TypeAlias = Callable[[Examples], Results | None]  # None where it does not apply
# From the arguments, the number of examples and their form, to the other arguments that change.
Resize: TypeAlias = Callable[[Any, int, Form], dict[str, Any]]


@dataclass(frozen=True)
class AsClouds:
    """The examples become the clouds of a batch, or more of them."""

    array: str
    single_rank: int = 2
    resize: Resize = lambda *_: {}

    def folded(self, examples: Examples) -> dict[str, Any]:
        form = examples.form(self.array, self.single_rank)
        fold = examples.stacked if form == "single" else examples.joined
        resized = self.resize(SimpleNamespace(**examples.arguments), examples.size, form)
        return {name: fold(name) for name in examples.arrays()} | resized

    def __call__(self, examples: Examples) -> Results | None:
        if examples.share_a_large_array():
            return None
        return examples.split(examples.run(self.folded(examples)))


def shape_grows(name: str) -> Resize:
    """For an argument that is the shape of an output."""

    def resize(call: Any, size: int, form: Form) -> dict[str, Any]:
        first, *rest = getattr(call, name)
        return {name: [size, first, *rest] if form == "single" else [size * first, *rest]}

    return resize


def as_queries(
    arrays: str, single_rank: int = 2, unless: str = "", counts: str = "query_counts"
) -> Fold:
    """If only these vary, each of their rows becomes a row for each example, in the same cloud.

    `unless` names the flags that ask for a gradient of that cloud, of which each has its own.
    """
    names = arrays.split()

    def fold(examples: Examples) -> Results | None:
        given, size = examples.arguments, examples.size
        if not examples.mapped <= {*names} or any(given[flag] for flag in unless.split()):
            return None
        changes = {} if given.get(counts) is None else {counts: given[counts].long() * size}
        for name in names:
            axis = int(examples.form(names[0], single_rank) == "padded")
            axis += name.startswith("grad_") and given.get("channels_first", False)
            changes[name] = examples.stacked(name).movedim(0, axis + 1).flatten(axis, axis + 1)
        pairs = zip(examples.run(changes), examples.described(), strict=True)
        return [(_examples_first(y, shape, size), 0) for y, (shape, _) in pairs]

    return fold


def _examples_first(y: Tensor, shape: Sequence[int], size: int) -> Tensor:
    """`y` has `shape`, but for the axis of rows. With one example or no rows, none differs."""
    for axis, rows in enumerate(shape):
        if y.shape[axis] != rows:
            return torch.unflatten(y, axis, (rows, size)).movedim(axis + 1, 0).contiguous()
    return y.reshape(size, *shape)


def as_channels(arrays: str, outputs: str) -> Fold:
    """If only these vary, the examples become a last axis of them and of those outputs."""
    names, carriers = arrays.split(), outputs.split()

    def fold(examples: Examples) -> Results | None:
        if not examples.mapped <= {*names}:
            return None
        given = [name for name in examples.arrays() if name in names]
        found = examples.run({name: examples.stacked(name).movedim(0, -1) for name in given})
        # An output that the call does not need is left as (0,).
        return [
            (y, y.ndim - 1 if name in carriers and y.ndim > 1 else None)
            for name, y in zip(examples.operator.outputs, found, strict=True)
        ]

    return fold


def run_mapped(
    operator: Description,
    folds: Sequence[Fold],
    overload: Any,
    info: Any,
    axes: Sequence[Any],
    *arguments: Any,
) -> tuple[Any, Any]:
    named = dict(zip(operator.parameters, arguments, strict=True))
    mapped = {name: axes[at] for at, name, _ in operator.arrays if axes[at] is not None}
    named.update({name: named[name].movedim(axis, 0) for name, axis in mapped.items()})
    examples = Examples(operator, overload, info.batch_size, named, frozenset(mapped))
    outputs, output_axes = zip(*_first_that_applies(folds, examples), strict=True)
    return (outputs[0], output_axes[0]) if len(outputs) == 1 else (outputs, output_axes)


def _first_that_applies(folds: Sequence[Fold], examples: Examples) -> Results:
    for fold in folds:
        # The loop raises the error again, with the shapes and positions that the user knows.
        with suppress(ValueError, IndexError):
            if (results := fold(examples)) is not None:
                return results
    return _one_by_one(examples)


def _one_by_one(examples: Examples) -> Results:
    operator, arguments = examples.operator, examples.arguments
    if operator.found_sizes:
        raise RuntimeError(
            f"{operator.name}: vmap cannot map over {' and '.join(sorted(examples.mapped))}, "
            "because the size of the result depends on the data; use a loop, or one batched call"
        )
    if examples.size == 0:
        empty = arguments[operator.lead_name].new_empty
        return [
            (empty((0, *shape), dtype=TORCH_DTYPES.get(dtype, dtype)), 0)
            for shape, dtype in examples.described()
        ]
    each = [
        examples.run({name: arguments[name][at] for name in examples.mapped})
        for at in range(examples.size)
    ]
    return [(torch.stack(outputs), 0) for outputs in zip(*each, strict=True)]
