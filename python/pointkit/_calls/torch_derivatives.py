"""Derivatives of every order, from an operator's gradient and two facts about it.

Let F be an operator, J its Jacobian, and G(x, s) = J(x)' s its gradient for the seed s. Given the
tangent T(x, v) = J(x) v and the curvature H(x, s, v), which is G's own derivative by x along v:

    F backward: G             G backward, for u: H(x, s, u) to x, and T(x, u) to s
    F forward:  T             G forward, for v and t: H(x, s, v) + G(x, t)

T and H are made of our operators and PyTorch's, so they have derivatives in turn. For a gather, T
is the gather and H is zero. For a product or a squared distance, H is G at v.
"""

import operator as arithmetic
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any, TypeAlias

import torch
from torch import Tensor

from pointkit._calls.operator import Operator
from pointkit._calls.torch_autograd import Named

# Arguments by name. Those of a gradient come with `seed_shapes`, and only H sees the seeds.
Call: TypeAlias = SimpleNamespace
Move: TypeAlias = Tensor | None  # of an operand; None is zero
Formula: TypeAlias = Callable[..., Sequence[Tensor]]  # of a Call and a Move for each operand


def run(operator: Operator, call: Call, **changes: Any) -> tuple[Any, ...]:
    """With the arguments that it has in common with `call`, whose indices have been checked."""
    known = {**vars(call), **changes, "check_indices": False}
    return operator.run(*[known[name] for name in operator.parameters])


def multilinear(operator: Operator, operands: str, **fixed: Any) -> Formula:
    """The tangent of an operator that is linear in each operand: a term for each that moves."""

    def tangent(call: Call, *moves: Move) -> Sequence[Tensor]:
        terms = [
            run(operator, call, **fixed, **{name: move})[0]
            for name, move in zip(operands.split(), moves, strict=True)
            if move is not None
        ]
        return [reduce(arithmetic.add, terms)] if terms else []

    return tangent


def at_the_moves(gradient: Operator, operands: str, **fixed: Any) -> Formula:
    """The curvature of a gradient that is linear in these operands together."""

    def curvature(call: Call, *moves: Move) -> Sequence[Tensor]:
        moved = {
            name: torch.zeros_like(getattr(call, name)) if move is None else move
            for name, move in zip(operands.split(), moves, strict=False)
        }
        return run(gradient, call, **fixed, **moved)[: len(moved)]

    return curvature


class Gradient:
    """The rule of a gradient operator, G above. Names are separated by spaces.

    Args:
        operands: what each of its outputs is the gradient of. It need not take them all.
        seeds: its arguments that it is linear in.
        tangent: gives an array for each seed.
        curvature: gives one for each operand, or nothing where that is zero.
    """

    def __init__(
        self,
        operator: Operator,
        operands: str,
        seeds: str,
        tangent: Formula,
        curvature: Formula | None = None,
    ) -> None:
        self.operator, self.tangent, self.curvature = operator, tangent, curvature
        self.operands, self.seeds = operands.split(), seeds.split()
        self.outputs = operator.outputs[: len(self.operands)]
        self.flags = [name for name in operator.parameters if name.startswith("for_")]
        varying = {*self.seeds, *self.flags, "check_indices"}
        self.fixed = [name for name in operator.parameters if name not in varying]

    def asking_for(self, wanted: Sequence[bool]) -> Named:
        return dict(zip(self.flags, wanted, strict=False))

    def __call__(self, kept: Named, seeds: Sequence[Move]) -> tuple[Any, ...]:
        given = next(seed for seed in seeds if seed is not None)
        filled = {
            name: given.new_zeros(shape) if seed is None else seed
            for name, seed, shape in zip(self.seeds, seeds, kept["seed_shapes"], strict=True)
        }
        return run(self.operator, Call(**kept), **filled)

    def keep(self, call: Named) -> tuple[Named, Sequence[str]]:
        names = [*self.fixed, *self.flags, *(self.seeds if self.curvature else ())]
        shapes = [call[name].shape for name in self.seeds]
        unwanted = [y for y, flag in zip(self.outputs, self.flags, strict=False) if not call[flag]]
        kept = {name: call[name] for name in names} | {"seed_shapes": shapes}
        return kept, [name for name in self.outputs if name not in unwanted]

    def backward(self, kept: Named, grads: Mapping[str, Tensor], wanted: Collection[str]) -> Named:
        moves = [grads.get(name) for name in self.outputs]
        found: Named = {}
        if any(name in wanted for name in self.seeds):
            found.update(zip(self.seeds, self.tangent(Call(**kept), *moves), strict=False))
        asked = [name in wanted for name in self.operands]
        if self.curvature and any(asked):
            call = Call(**kept | self.asking_for(asked))
            found.update(zip(self.operands, self.curvature(call, *moves), strict=False))
        return found

    def forward(self, kept: Named, moves: Mapping[str, Tensor]) -> Named:
        found: Named = {}
        if any(name in moves for name in self.seeds):
            seeded = self(kept, [moves.get(name) for name in self.seeds])
            found.update(zip(self.outputs, seeded, strict=False))
        if self.curvature and any(name in moves for name in self.operands):
            bends = self.curvature(Call(**kept), *map(moves.get, self.operands))
            for name, bend in zip(self.outputs, bends, strict=False):
                found[name] = found[name] + bend if name in found else bend
        return found


class Derivative:
    """The rule of an operator that has a gradient operator, F above.

    Args:
        through: its outputs that the seeds belong to.
        operands: its own names for the gradient's operands, if they differ.
        given: from its arguments and outputs, those of the gradient that have no namesake there.
        lost: from the same, for each operand the points that get a NaN gradient. Their rows in
            the output at the same place get a NaN tangent.
        refusal: from the same, why this call has no derivative, if it has none.
    """

    def __init__(
        self,
        gradient: Gradient,
        through: str,
        *,
        operands: str = "",
        given: Callable[[Call], Named] = lambda _: {},
        lost: Callable[[Call], Named] = lambda _: {},
        refusal: Callable[[Call], str] = lambda _: "",
    ) -> None:
        self.gradient, self.given, self.lost, self.refusal = gradient, given, lost, refusal
        self.through, self.operands = through.split(), operands.split() or gradient.operands

    def keep(self, call: Named) -> tuple[Named, Sequence[str]]:
        named = Call(**call)
        if reason := self.refusal(named):
            return {"refusal": reason}, self.through
        known = call | self.given(named)
        kept = {name: known[name] for name in self.gradient.fixed}
        kept["seed_shapes"] = [call[name].shape for name in self.through]
        kept.update({f"lost_{name}": mask for name, mask in self.lost(named).items()})
        return kept, self.through

    def backward(self, kept: Named, grads: Mapping[str, Tensor], wanted: Collection[str]) -> Named:
        if "refusal" in kept:
            raise NotImplementedError(kept["refusal"])
        asked = [name in wanted for name in self.operands]
        if not any(asked):
            return {}
        seeds = [grads.get(name) for name in self.through]
        gradients = self.gradient(kept | self.gradient.asking_for(asked), seeds)
        found = dict(zip(self.operands, gradients, strict=False))
        for name in wanted:
            if f"lost_{name}" in kept:
                found[name].masked_fill_(kept[f"lost_{name}"], torch.nan)
        return found

    def forward(self, kept: Named, moves: Mapping[str, Tensor]) -> Named:
        if "refusal" in kept:
            raise NotImplementedError(kept["refusal"])
        if not any(name in moves for name in self.operands):
            return {}
        tangents = self.gradient.tangent(Call(**kept), *map(moves.get, self.operands))
        found = dict(zip(self.through, tangents, strict=True))
        for name, operand in zip(self.through, self.operands, strict=False):
            if (lost := kept.get(f"lost_{operand}")) is not None:
                rows = lost if lost.ndim == found[name].ndim else lost[..., 0]
                found[name] = found[name].masked_fill(rows, torch.nan)
        return found


class Refusal:
    """The rule of outputs that have no derivative. Asking for one is an error."""

    def __init__(self, through: str, reason: str) -> None:
        self.through, self.reason = through.split(), reason

    def keep(self, *_: Any) -> tuple[Named, Sequence[str]]:
        return {}, self.through

    def backward(self, *_: Any) -> Named:
        raise NotImplementedError(self.reason)

    forward = backward
