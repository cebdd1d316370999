"""Hands an operator's derivative to autograd, in both modes and under `torch.func`.

`torch.library.register_autograd` gives zeros in forward mode, and `torch.func` refuses what it
registers. So the operators get a kernel at the same place, which acts as those of PyTorch's own do:
it records one level of differentiation, and passes the call on to the next.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from pointkit._calls.description import Description, Named, Rule
from pointkit._calls.torch import private
from pointkit._calls.torch.kernel import run_on_cpu
from pointkit._calls.types import as_tuple


def autograd_kernel(operator: Description, overload: Any) -> Callable[..., Any]:
    def bound(step: Callable[..., Any]) -> Any:
        """Not a partial, which the compiled autograd of PyTorch 2.11 refuses."""
        rule = operator.torch.derivative
        return staticmethod(private.untraced(lambda *arguments: step(operator, rule, *arguments)))

    steps: Named = {"forward": bound(_run), "backward": bound(_vjp), "jvp": bound(_jvp)}
    function: Any = type(f"pointkit_{operator.key}", (torch.autograd.Function,), steps)

    floats = [at for at, parameter in operator.arrays if parameter.kind == "array"]

    def kernel(keys: Any, *arguments: Any) -> Any:
        keys = _below_autograd(keys)
        # Where only our own kernel is left, converting every argument twice more can be spared.
        is_last = _name(keys.highestPriorityTypeId()) == "CPU"
        below = (
            partial(run_on_cpu, operator, *arguments)
            if is_last
            else partial(overload.redispatch, keys, *arguments)
        )
        is_transformed = private.are_transforms_active()
        if not (
            is_transformed
            or _require_grad(arguments, floats)
            or is_in_forward_mode(arguments[operator.lead])
        ):
            return below()
        if operator.torch.differentiated_as:
            return operator.torch.differentiated_as(*arguments)
        if is_transformed:
            return private.apply_at_one_level(function, below, *arguments)
        return function.apply(below, *arguments)

    return kernel


@cache  # since it takes 10 microseconds
def _name(key: Any) -> str:
    return str(key.name)


def _below_autograd(keys: Any) -> Any:
    """Keys above autograd's, such as the Python dispatcher's, may still be in the set."""
    while True:
        highest = keys.highestPriorityTypeId()
        keys = keys.remove(highest)
        if _name(highest).startswith("Autograd"):
            return keys


def _require_grad(arguments: Sequence[Any], places: Sequence[int]) -> bool:
    for at in places:
        if arguments[at] is not None and arguments[at].requires_grad:
            return torch.is_grad_enabled()
    return False


def is_in_forward_mode(any_tensor: Tensor) -> bool:
    """Outside a dual level, unpacking gives the tensor itself."""
    return unpack_dual(any_tensor).primal is not any_tensor


def _run(
    operator: Description, rule: Rule, ctx: Any, below: Callable[[], Any], *arguments: Any
) -> Any:
    results = below()
    outputs = dict(zip(operator.outputs, as_tuple(results), strict=True))
    call = dict(zip(operator.parameters, arguments, strict=True)) | outputs
    kept, differentiable = rule.keep(call)
    tensors = {name: value for name, value in kept.items() if isinstance(value, Tensor)}
    ctx.save_for_backward(*tensors.values())
    ctx.save_for_forward(*tensors.values())
    ctx.kept, ctx.tensor_names = kept | dict.fromkeys(tensors), list(tensors)
    ctx.dtypes = {p.name: getattr(arguments[at], "dtype", None) for at, p in operator.arrays}
    ctx.varying = {
        name: (outputs[name].shape, outputs[name].dtype)
        for name in differentiable
        if outputs[name].is_floating_point()
    }
    ctx.mark_non_differentiable(*[y for name, y in outputs.items() if name not in ctx.varying])
    ctx.set_materialize_grads(False)  # or every output of indices would get a tensor of zeros
    return results


def _vjp(operator: Description, rule: Rule, ctx: Any, *cotangents: Tensor | None) -> Any:
    named = zip(operator.outputs, cotangents, strict=True)
    given = {name: grad for name, grad in named if grad is not None and name in ctx.varying}
    needs = zip(operator.parameters, ctx.needs_input_grad[1:], strict=True)
    wanted = {name for name, is_needed in needs if is_needed}
    kept = ctx.kept | dict(zip(ctx.tensor_names, ctx.saved_tensors, strict=True))
    found = rule.vjp(kept, given, wanted) if given else {}
    return None, *[found.get(name) if name in wanted else None for name in operator.parameters]


def _jvp(operator: Description, rule: Rule, ctx: Any, _: None, *tangents: Tensor | None) -> Any:
    # The levels below must see these calls, and this level must not: so it loses its tangents.
    with private.forward_mode(True):
        primals = [
            unpack_dual(saved, level=0).primal if saved.is_floating_point() else saved
            for saved in ctx.saved_tensors
        ]
        named = zip(operator.parameters, tangents, strict=True)
        given = {
            name: tangent.to(ctx.dtypes[name]) for name, tangent in named if tangent is not None
        }
        found = rule.jvp(ctx.kept | dict(zip(ctx.tensor_names, primals, strict=True)), given)
        device = next(iter(given.values())).device
        results = {
            name: found[name].to(dtype)
            if name in found
            else torch.zeros(shape, dtype=dtype, device=device)
            for name, (shape, dtype) in ctx.varying.items()
        }
    return tuple(map(results.get, operator.outputs))
