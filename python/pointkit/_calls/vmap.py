"""An operator under `torch.vmap`: one call for all examples, where they fit an axis that it has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, TypeAlias

from pointkit._calls.description import Description
from pointkit._calls.types import Tensor, as_tuple, torch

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
    layouts: list[tuple[list[int], Any]]  # of one example's outputs

    def run(self, changes: dict[str, Any]) -> tuple[Tensor, ...]:
        return as_tuple(self.overload(*(self.arguments | changes).values()))

    def arrays(self) -> list[str]:
        return [p.name for _, p in self.operator.arrays if self.arguments[p.name] is not None]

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
        counts = [p.name for _, p in self.operator.arrays if p.kind == "counts"]
        return "stacked" if any(self.arguments[name] is not None for name in counts) else "single"

    def share_a_large_array(self) -> bool:
        """A loop is then as fast as one call on a copy for each example, and needs no copies."""
        sizes = {name: self.arguments[name].numel() for name in self.arrays()}
        own = sum(sizes.pop(name) for name in self.mapped)
        shared = sum(sizes.values())
        return bool(shared > _LOOP_ELEMENTS and shared * self.size > own)

    def split(self, outputs: Sequence[Tensor]) -> Results:
        pairs = zip(outputs, self.layouts, strict=True)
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
    stack: str = "points"  # whose rows absolute indices count

    def folded(self, examples: Examples) -> dict[str, Any]:
        form = examples.form(self.array, self.single_rank)
        fold = examples.stacked if form == "single" else examples.joined
        resized = self.resize(SimpleNamespace(**examples.arguments), examples.size, form)
        return {name: fold(name) for name in examples.arrays()} | resized

    def __call__(self, examples: Examples) -> Results | None:
        if examples.share_a_large_array():
            return None
        outputs = examples.run(self.folded(examples))
        if (
            examples.arguments.get("absolute")
            and examples.form(self.array, self.single_rank) == "stacked"
        ):
            rows = max(examples.shape(self.stack)[0], 1)  # each example's stack starts again at 0
            outputs = tuple(
                y.where(y < 0, y % rows) if name == "idx" else y
                for name, y in zip(examples.operator.outputs, outputs, strict=True)
            )
        return examples.split(outputs)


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
        pairs = zip(examples.run(changes), examples.layouts, strict=True)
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
