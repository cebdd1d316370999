"""Hands an operator's rule to autograd, in both modes and under `torch.func`.

`torch.library.register_autograd` has no forward mode, and `torch.func` refuses what it registers.
So the operators get a kernel at the same place, which acts as those of PyTorch's own do: it records
one level of differentiation, and passes the call on to the next.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Protocol, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from pointkit._calls.description import Description, as_tuple

Named: TypeAlias = dict[str, Any]
_Result = TypeVar("_Result")


class Rule(Protocol):
    """Gradients and tangents go by the name of their argument or output. A missing one is zero."""

    def keep(self, call: Named, /) -> tuple[Named, Sequence[str]]:
        """From the arguments and outputs: what to keep, and the outputs that have a derivative."""

    def backward(
        self, kept: Named, grads: Mapping[str, Tensor], wanted: Collection[str], /
    ) -> Named:
        """The gradients of the `wanted` arguments."""

    def forward(self, kept: Named, moves: Mapping[str, Tensor], /) -> Named:
        """The tangents of the outputs."""


def untraced(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """For what PyTorch calls back. After a graph break, torch.compile would try to compile it."""
    frames: Any = torch._C._dynamo.eval_frame
    if not hasattr(frames, "set_code_exec_strategy"):
        return torch._compile._disable_dynamo(
            function
        )  # whose first call takes a second to import it
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def autograd_kernel(operator: Description, rule: Rule, overload: Any) -> Callable[..., Any]:
    def bound(step: Callable[..., Any]) -> Any:
        """Not a partial, which the compiled autograd of PyTorch 2.11 refuses."""
        return staticmethod(untraced(lambda *arguments: step(operator, rule, *arguments)))

    steps: Named = {"forward": _run, "backward": _backward, "jvp": _jvp}
    function: Any = type(
        f"pointkit_{operator.binding}",
        (torch.autograd.function._SingleLevelFunction,),  # a Function starts again from the top
        {name: bound(step) for name, step in steps.items()}
        | {"_compiled_autograd_key": staticmethod(torch.autograd.Function._compiled_autograd_key)},
    )

    @untraced
    def kernel(keys: Any, *arguments: Any) -> Any:
        if not is_differentiated(arguments):
            return pass_on(overload, keys, *arguments)
        below = partial(pass_on, overload, keys)
        if not torch._C._are_functorch_transforms_active():
            return function.apply(below, *arguments)
        modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        with enable_single_level_autograd_function():
            return function.apply(partial(_in_modes, *modes, below), *arguments)

    return kernel


def is_differentiated(arguments: Sequence[Any]) -> bool:
    return (
        (
            torch.is_grad_enabled()
            and any(isinstance(a, Tensor) and a.requires_grad for a in arguments)
        )
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
    )


def pass_on(overload: Any, keys: Any, *arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return overload.redispatch(keys & torch._C._after_autograd_keyset, *arguments)


def _in_modes(backward: bool, forward: bool, function: Callable[..., Any], *arguments: Any) -> Any:
    """A Function switches both off, but the levels below this one have yet to record the call."""
    with torch.set_grad_enabled(backward), forward_ad._set_fwd_grad_enabled(forward):
        return function(*arguments)


def _run(
    operator: Description, rule: Rule, ctx: Any, below: Callable[..., Any], *arguments: Any
) -> Any:
    results = below(*arguments)
    outputs = dict(zip(operator.outputs, as_tuple(results), strict=True))
    call = dict(zip(operator.parameters, arguments, strict=True)) | outputs
    kept, through = rule.keep(call)
    tensors = {name: value for name, value in kept.items() if isinstance(value, Tensor)}
    ctx.save_for_backward(*tensors.values())
    ctx.save_for_forward(*tensors.values())
    ctx.kept, ctx.tensor_names = kept | dict.fromkeys(tensors), list(tensors)
    ctx.dtypes = {name: getattr(call[name], "dtype", None) for _, name, _ in operator.arrays}
    ctx.varying = {
        name: (outputs[name].shape, outputs[name].dtype)
        for name in through
        if outputs[name].is_floating_point()
    }
    ctx.mark_non_differentiable(*[y for name, y in outputs.items() if name not in ctx.varying])
    ctx.set_materialize_grads(False)  # or every output of indices would get a tensor of zeros
    return results


def _backward(operator: Description, rule: Rule, ctx: Any, *grads: Tensor | None) -> Any:
    named = zip(operator.outputs, grads, strict=True)
    given = {name: grad for name, grad in named if grad is not None and name in ctx.varying}
    needs = zip(operator.parameters, ctx.needs_input_grad[1:], strict=True)
    wanted = {name for name, is_needed in needs if is_needed}
    kept = ctx.kept | dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
    found = rule.backward(kept, given, wanted) if given else {}
    return None, *[found.get(name) if name in wanted else None for name in operator.parameters]


def _jvp(operator: Description, rule: Rule, ctx: Any, _: None, *tangents: Tensor | None) -> Any:
    # The levels below must see these calls, and this level must not: so it loses its tangents.
    with forward_ad._set_fwd_grad_enabled(True):
        primals = [
            forward_ad.unpack_dual(saved, level=0).primal if saved.is_floating_point() else saved
            for saved in ctx.saved_tensors
        ]
        named = zip(operator.parameters, tangents, strict=True)
        moves = {name: move.to(ctx.dtypes[name]) for name, move in named if move is not None}
        found = rule.forward(ctx.kept | dict(zip(ctx.tensor_names, primals, strict=True)), moves)
        device = next(iter(moves.values())).device
        results = {
            name: found[name].to(dtype)
            if name in found
            else torch.zeros(shape, dtype=dtype, device=device)
            for name, (shape, dtype) in ctx.varying.items()
        }
    return tuple(map(results.get, operator.outputs))
