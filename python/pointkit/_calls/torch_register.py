"""Makes an operator known to `torch.library`."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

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
from pointkit._calls.torch_autograd import (
    Rule,
    autograd_kernel,
    is_differentiated,
    pass_on,
    untraced,
)
from pointkit._calls.torch_kernel import refuse, run_on_cpu, run_on_cuda, run_on_fakes
from pointkit._calls.torch_vmap import Fold, run_mapped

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
    rule: Rule | None
    outputs: Sequence[str]


REGISTERED: dict[str, Registered] = {}


def _schema_type(kind: Any) -> str:
    is_choice = getattr(kind, "__origin__", None) is int
    return _SCHEMA_TYPES[int if is_choice else kind]


def _without_autocast(function: Callable[..., Any], *arguments: Any) -> Any:
    with torch.autocast("cuda", enabled=False):
        return function(*arguments)


@untraced
def _either(differentiated: Callable[..., Any], overload: Any, keys: Any, *arguments: Any) -> Any:
    if is_differentiated(arguments):
        return differentiated(*arguments)
    return pass_on(overload, keys, *arguments)


def register(
    operator: Description,
    rule: Rule | None = None,
    *folds: Fold,
    differentiated_as: Callable[..., Any] | None = None,
    sums: str = "",
    when: Mapping[str, int] | None = None,
    multiplies: str = "",
    waits: Callable[..., bool] = lambda *_: False,
    on_cuda: Callable[..., Any] | None = None,
) -> None:
    """Register `operator` as `torch.ops.pointkit.<binding>`. Names are separated by spaces.

    Args:
        rule: its derivatives; see torch_derivatives.py. An operator that returns indices has none.
        folds: the ways to run it under vmap, best first; see torch_vmap.py. Else it loops.
        differentiated_as: in place of a rule, what runs when a derivative may be asked for.
        sums: the argument that is added up. Autocast widens it from half types, as it does for
            `torch.sum`.
        when: the values that other arguments must have for that.
        multiplies: the arguments that autocast narrows, as it does for `torch.mm`.
        waits: says from the arguments whether a call waits for the GPU, for a reason of its own.
        on_cuda: runs in place of the core's kernel for CUDA tensors. It gets that kernel, and then
            the arguments.
    """
    kinds = operator.parameters
    defaults = dict(
        zip(reversed(kinds), reversed(operator.describe_outputs.__defaults__ or ()), strict=False)
    )
    parameters = ", ".join(
        f"{_schema_type(kind)} {name}" + (f"={defaults[name]}" if name in defaults else "")
        for name, kind in kinds.items()
    )

    def completing(kernel: Callable[..., Any], before: int = 0) -> Callable[..., Any]:
        """The dispatcher leaves out the last arguments if they have their defaults."""
        values = [defaults.get(name) for name in kinds]
        return (
            untraced(lambda *given: kernel(*given, *values[len(given) - before :]))
            if defaults
            else kernel
        )

    results = ", ".join("Tensor" for _ in operator.outputs)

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
        torch.library.impl(name, "cpu", completing(partial(run_on_cpu, operator)), lib=_LIBRARY)
        torch.library.impl(name, "cuda", completing(for_cuda), lib=_LIBRARY)
        torch.library.impl(name, "default", completing(partial(refuse, operator)), lib=_LIBRARY)
        torch.library.register_fake(name, completing(partial(run_on_fakes, operator)), lib=_LIBRARY)
        defined = getattr(getattr(torch.ops.pointkit, operator.binding), overload)
        if rule is not None:
            kernel = autograd_kernel(operator, rule, defined)
            _LIBRARY.impl(defined, completing(kernel, 1), "Autograd", with_keyset=True)
        elif differentiated_as is not None:
            kernel = partial(_either, differentiated_as, defined)
            _LIBRARY.impl(defined, completing(kernel, 1), "Autograd", with_keyset=True)
        else:
            _LIBRARY.impl(defined, torch.library.fallthrough_kernel, "Autograd")
        if hasattr(torch.library, "register_vmap"):  # PyTorch 2.4 always loops
            mapped = partial(untraced(run_mapped), operator, folds, defined)
            torch.library.register_vmap(name, completing(mapped, 2), lib=_LIBRARY)
        return defined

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
        operator.outputs,
    )


def register_result(named_tuple: type) -> None:
    """Let `torch.export.save` store a program that returns it. PyTorch has no public way."""
    if add := getattr(torch.utils._pytree, "_register_namedtuple", None):
        add(named_tuple, serialized_type_name=f"pointkit.{named_tuple.__name__}")
