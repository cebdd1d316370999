"""Makes an operator known to `torch.library`."""

import weakref
from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import torch

from pointkit._calls.description import (
    Array,
    Counts,
    Description,
    Indices,
    OptionalArray,
    OptionalCounts,
    OptionalIndices,
)
from pointkit._calls.torch_kernel import refuse, run_on_cpu, run_on_cuda, run_on_fakes

Gradients: TypeAlias = Mapping[str, torch.Tensor | None]

_LIBRARY = torch.library.Library("pointkit", "DEF")
# PyTorch would remove the operators at exit, while daemon threads may still be calling them.
for _reference in weakref.getweakrefs(_LIBRARY):
    if isinstance(_reference.__callback__, weakref.finalize):
        _reference.__callback__.atexit = False

_SCHEMA_TYPES: dict[Any, str] = {
    Array: "Tensor",
    Indices: "Tensor",
    Counts: "Tensor",
    OptionalArray: "Tensor?",
    OptionalCounts: "Tensor?",
    OptionalIndices: "Tensor?",
    bool: "bool",
    bool | None: "bool?",
    float: "float",
    int: "SymInt",
    int | None: "SymInt?",
    list[int]: "SymInt[]",
    list[int] | None: "SymInt[]?",
    list[float]: "float[]",
    list[float] | None: "float[]?",
    str: "str",
}

# Keeps an operator out of the CUDA graphs of torch.compile. Older versions have no such tag.
_UNCAPTURED = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []


class Registered(NamedTuple):
    """An operator's overloads, and `register`'s options with arguments by position."""

    usual: Any
    uncaptured: Any
    check_indices: int
    waits: Callable[..., bool]
    sums: int | None
    when: tuple[tuple[int, int], ...]
    multiplies: tuple[int, ...]
    on_cuda: Callable[..., Any]
    derivative: "_Derivative"


REGISTERED: dict[str, Registered] = {}


def _schema_type(kind: Any) -> str:
    is_choice = getattr(kind, "__origin__", None) is int
    return _SCHEMA_TYPES[int if is_choice else kind]


def _without_autocast(function: Callable[..., Any], *arguments: Any) -> Any:
    with torch.autocast("cuda", enabled=False):
        return function(*arguments)


def register(
    operator: Description,
    *,
    backward: Callable[..., Gradients] | None = None,
    through: str = "",
    saves: str = "",
    derive: Callable[..., dict[str, torch.Tensor]] = lambda *_: {},
    sums: str = "",
    when: Mapping[str, int] | None = None,
    multiplies: str = "",
    waits: Callable[..., bool] = lambda *_: False,
    on_cuda: Callable[..., Any] | None = None,
) -> None:
    """Register `operator` as `torch.ops.pointkit.<binding>`. Names are separated by spaces.

    Args:
        backward: takes `saved` and a gradient for each of `through`, and returns gradients by
            argument name. `saved` has the arguments that are not tensors, the tensors in `saves`,
            the `shapes` of all tensor arguments by name, and the names that autograd `wants`.
            Without one, differentiating the operator is an error.
        through: the outputs that have a gradient; by default the first.
        saves: the arguments and outputs whose values `backward` needs.
        derive: makes further tensors to save from the outputs, which may then be changed in place.
        sums: the argument that is added up. Autocast widens it from half types, as it does for
            `torch.sum`.
        when: the values that other arguments must have for that.
        multiplies: the arguments that autocast narrows, as it does for `torch.mm`.
        waits: says from the arguments whether a call waits for the GPU, for a reason of its own.
        on_cuda: runs in place of the core's kernel for CUDA tensors. It gets that kernel, and then
            the arguments.
    """
    kinds = operator.parameters
    parameters = ", ".join(f"{_schema_type(kind)} {name}" for name, kind in kinds.items())
    results = ", ".join("Tensor" for _ in operator.outputs)
    rule = _Derivative(operator, backward, through, saves, derive)

    core = partial(run_on_cuda, operator)
    for_cuda = partial(_without_autocast, on_cuda, core) if on_cuda else core

    def define(overload: str, tags: list[Any]) -> Any:
        name = f"pointkit::{operator.binding}.{overload}".removesuffix(".default")
        torch.library.define(
            name,
            f"({parameters}) -> ({results})",
            lib=_LIBRARY,
            tags=[torch.Tag.pt2_compliant_tag, *tags],
        )
        torch.library.impl(name, "cpu", partial(run_on_cpu, operator), lib=_LIBRARY)
        torch.library.impl(name, "cuda", for_cuda, lib=_LIBRARY)
        torch.library.impl(name, "default", partial(refuse, operator), lib=_LIBRARY)
        torch.library.register_fake(name, partial(run_on_fakes, operator), lib=_LIBRARY)
        torch.library.register_autograd(name, rule.backward, setup_context=rule.save, lib=_LIBRARY)
        return getattr(getattr(torch.ops.pointkit, operator.binding), overload)

    places = {name: at for at, name in enumerate(kinds)}
    usual = define("default", _UNCAPTURED if operator.found_sizes else [])
    # A tag holds for every call of an overload, and only some calls wait or read the host's counts.
    may_wait = "check_indices" in places and not operator.found_sizes
    REGISTERED[operator.binding] = Registered(
        usual,
        define("uncaptured", _UNCAPTURED) if may_wait else None,
        places.get("check_indices", -1),
        waits,
        places.get(sums),
        tuple((places[name], value) for name, value in (when or {}).items()),
        tuple(places[name] for name in multiplies.split()),
        for_cuda,
        rule,
    )


class _Derivative:
    def __init__(
        self,
        operator: Description,
        formula: Callable[..., Gradients] | None,
        through: str,
        saves: str,
        derive: Callable[..., dict[str, torch.Tensor]],
    ) -> None:
        inputs, outputs = list(operator.parameters), list(operator.outputs)
        self.operator, self.inputs, self.formula, self.derive = operator, inputs, formula, derive
        self.through = [outputs.index(name) for name in through.split()] or [0]
        self.constant = [at for at in range(len(outputs)) if at not in self.through]
        self.saves = {name: (inputs + outputs).index(name) for name in saves.split()}
        tensors = {at for at, _, _ in operator.arrays}
        self.plain = {name: at for at, name in enumerate(inputs) if at not in tensors}

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        values = (*inputs, *outputs)
        tensors = {name: values[at] for name, at in self.saves.items()} | self.derive(*outputs)
        ctx.save_for_backward(*tensors.values())
        ctx.saved_names = list(tensors)
        ctx.plain = {name: inputs[at] for name, at in self.plain.items()}
        ctx.shapes = {
            name: inputs[at].shape for at, name, _ in self.operator.arrays if inputs[at] is not None
        }
        ctx.mark_non_differentiable(*[outputs[at] for at in self.constant])
        ctx.set_materialize_grads(False)  # or every output of indices would get a tensor of zeros

    def backward(self, ctx: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if self.formula is None:
            name = self.operator.name
            advice = (
                "so there is no second derivative here"
                if name.endswith("_grad")
                else "so detach its input"
            )
            raise NotImplementedError(f"{name} has no derivative, {advice}")
        incoming = [grads[at] for at in self.through]
        if all(grad is None for grad in incoming):
            return (None,) * len(self.inputs)
        wants = {n for n, wanted in zip(self.inputs, ctx.needs_input_grad, strict=True) if wanted}
        tensors = dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        saved = SimpleNamespace(**ctx.plain, **tensors, shapes=ctx.shapes, wants=wants)
        found = self.formula(saved, *incoming)
        return tuple(found[name] if name in wants else None for name in self.inputs)


def register_result(named_tuple: type) -> None:
    """Let `torch.export.save` store a program that returns it. PyTorch has no public way."""
    if add := getattr(torch.utils._pytree, "_register_namedtuple", None):
        add(named_tuple, serialized_type_name=f"pointkit.{named_tuple.__name__}")
