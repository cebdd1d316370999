"""Derivatives of every order, from an operator's gradient and two facts about it.

Let F be an operator, J its Jacobian, and G(x, s) = J(x)' s its gradient for the cotangent s. Given
the Jacobian-vector product T(x, v) = J(x) v and the Hessian-vector product H(x, s, v), which is G's
own derivative by x along the tangent v:

    F's vjp: G             G's vjp, for u: H(x, s, u) to x, and T(x, u) to s
    F's jvp: T             G's jvp, for v and t: H(x, s, v) + G(x, t)

T and H are made of our operators and PyTorch's, so they have derivatives in turn. For a gather, T
is the gather and H is zero. For a product or a squared distance, H is G at v.
"""

import operator as arithmetic
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any, TypeAlias

from pointkit._calls.description import Named
from pointkit._calls.operator import Operator
from pointkit._calls.types import Tensor, torch

# Arguments by name. Those of a gradient come with `cotangent_shapes`; only H has the values.
Call: TypeAlias = SimpleNamespace
Tangent: TypeAlias = Tensor | None  # of an operand; None is zero
Formula: TypeAlias = Callable[..., Sequence[Tensor]]  # of a Call and a Tangent for each operand


def run(operator: Operator, call: Call, **changes: Any) -> tuple[Any, ...]:
    """With the arguments that it has in common with `call`, whose indices have been checked."""
    known = {**vars(call), **changes, "check_indices": False}
    return operator.run(*[known[name] for name in operator.parameters])


def multilinear(operator: Operator, operands: str, **fixed: Any) -> Formula:
    """The jvp of an operator that is linear in each operand: a term for each tangent."""

    def jvp(call: Call, *tangents: Tangent) -> Sequence[Tensor]:
        terms = [
            run(operator, call, **fixed, **{name: tangent})[0]
            for name, tangent in zip(operands.split(), tangents, strict=True)
            if tangent is not None
        ]
        return [reduce(arithmetic.add, terms)] if terms else []

    return jvp


def gradient_at_tangents(gradient: Operator, operands: str, **fixed: Any) -> Formula:
    """The hvp of a gradient that is linear in these operands together."""

    def hvp(call: Call, *tangents: Tangent) -> Sequence[Tensor]:
        replaced = {
            name: torch.zeros_like(getattr(call, name)) if tangent is None else tangent
            for name, tangent in zip(operands.split(), tangents, strict=False)
        }
        return run(gradient, call, **fixed, **replaced)[: len(replaced)]

    return hvp


class Gradient:
    """The rule of a gradient operator, G above. Names are separated by spaces.

    Args:
        operands: what each of its outputs is the gradient of. It need not take them all.
        cotangents: its arguments that it is linear in.
        jvp: T, which gives an array for each cotangent.
        hvp: H, which gives one for each operand, or nothing where that is zero.
    """

    def __init__(
        self,
        operator: Operator,
        operands: str,
        cotangents: str,
        jvp: Formula,
        hvp: Formula | None = None,
    ) -> None:
        self.operator, self.apply_jacobian, self.apply_hessian = operator, jvp, hvp
        self.operands, self.cotangents = operands.split(), cotangents.split()
        self.outputs = operator.outputs[: len(self.operands)]
        self.flags = [name for name in operator.parameters if name.startswith("for_")]
        varying = {*self.cotangents, *self.flags, "check_indices"}
        self.fixed = [name for name in operator.parameters if name not in varying]

    def asking_for(self, wanted: Sequence[bool]) -> Named:
        return dict(zip(self.flags, wanted, strict=False))

    def __call__(self, kept: Named, cotangents: Sequence[Tangent]) -> tuple[Any, ...]:
        given = next(cotangent for cotangent in cotangents if cotangent is not None)
        filled = {
            name: given.new_zeros(shape) if cotangent is None else cotangent
            for name, cotangent, shape in zip(
                self.cotangents, cotangents, kept["cotangent_shapes"], strict=True
            )
        }
        return run(self.operator, Call(**kept), **filled)

    def keep(self, call: Named) -> tuple[Named, Sequence[str]]:
        names = [*self.fixed, *self.flags, *(self.cotangents if self.apply_hessian else ())]
        shapes = [call[name].shape for name in self.cotangents]
        unwanted = [y for y, flag in zip(self.outputs, self.flags, strict=False) if not call[flag]]
        kept = {name: call[name] for name in names} | {"cotangent_shapes": shapes}
        return kept, [name for name in self.outputs if name not in unwanted]

    def vjp(self, kept: Named, given: Mapping[str, Tensor], wanted: Collection[str]) -> Named:
        tangents = [given.get(name) for name in self.outputs]
        found: Named = {}
        if any(name in wanted for name in self.cotangents):
            found.update(
                zip(self.cotangents, self.apply_jacobian(Call(**kept), *tangents), strict=False)
            )
        asked = [name in wanted for name in self.operands]
        if self.apply_hessian and any(asked):
            call = Call(**kept | self.asking_for(asked))
            found.update(zip(self.operands, self.apply_hessian(call, *tangents), strict=False))
        return found

    def jvp(self, kept: Named, tangents: Mapping[str, Tensor]) -> Named:
        found: Named = {}
        if any(name in tangents for name in self.cotangents):
            linear = self(kept, [tangents.get(name) for name in self.cotangents])
            found.update(zip(self.outputs, linear, strict=False))
        if self.apply_hessian and any(name in tangents for name in self.operands):
            terms = self.apply_hessian(Call(**kept), *map(tangents.get, self.operands))
            for name, term in zip(self.outputs, terms, strict=False):
                found[name] = found[name] + term if name in found else term
        return found


class Derivative:
    """The rule of an operator that has a gradient operator, F above.

    Args:
        outputs: its outputs that the cotangents belong to.
        operands: its own names for the gradient's operands, if they differ.
        given: from its arguments and outputs, those of the gradient that have no namesake there.
        non_finite: from the same, for each operand the points that get a NaN gradient. Their rows
            in the output at the same place get a NaN tangent.
        refusal: from the same, why this call has no derivative, if it has none.
    """

    def __init__(
        self,
        gradient: Gradient,
        outputs: str,
        *,
        operands: str = "",
        given: Callable[[Call], Named] = lambda _: {},
        non_finite: Callable[[Call], Named] = lambda _: {},
        refusal: Callable[[Call], str] = lambda _: "",
    ) -> None:
        self.gradient, self.given = gradient, given
        self.non_finite, self.refusal = non_finite, refusal
        self.outputs, self.operands = outputs.split(), operands.split() or gradient.operands

    def keep(self, call: Named) -> tuple[Named, Sequence[str]]:
        named = Call(**call)
        if reason := self.refusal(named):
            return {"refusal": reason}, self.outputs
        known = call | self.given(named)
        kept = {name: known[name] for name in self.gradient.fixed}
        kept["cotangent_shapes"] = [call[name].shape for name in self.outputs]
        kept.update({f"non_finite_{name}": mask for name, mask in self.non_finite(named).items()})
        return kept, self.outputs

    def vjp(self, kept: Named, given: Mapping[str, Tensor], wanted: Collection[str]) -> Named:
        if "refusal" in kept:
            raise NotImplementedError(kept["refusal"])
        asked = [name in wanted for name in self.operands]
        if not any(asked):
            return {}
        cotangents = [given.get(name) for name in self.outputs]
        gradients = self.gradient(kept | self.gradient.asking_for(asked), cotangents)
        found = dict(zip(self.operands, gradients, strict=False))
        for name in wanted:
            if f"non_finite_{name}" in kept:
                found[name].masked_fill_(kept[f"non_finite_{name}"], torch.nan)
        return found

    def jvp(self, kept: Named, tangents: Mapping[str, Tensor]) -> Named:
        if "refusal" in kept:
            raise NotImplementedError(kept["refusal"])
        if not any(name in tangents for name in self.operands):
            return {}
        results = self.gradient.apply_jacobian(Call(**kept), *map(tangents.get, self.operands))
        found = dict(zip(self.outputs, results, strict=True))
        for name, operand in zip(self.outputs, self.operands, strict=False):
            if (non_finite := kept.get(f"non_finite_{operand}")) is not None:
                rows = non_finite if non_finite.ndim == found[name].ndim else non_finite[..., 0]
                found[name] = found[name].masked_fill(rows, torch.nan)
        return found


class Refusal:
    """The rule of outputs that have no derivative. Asking for one is an error."""

    def __init__(self, outputs: str, reason: str) -> None:
        self.outputs, self.reason = outputs.split(), reason

    def keep(self, *_: Any) -> tuple[Named, Sequence[str]]:
        return {}, self.outputs

    def vjp(self, *_: Any) -> Named:
        raise NotImplementedError(self.reason)

    jvp = vjp
