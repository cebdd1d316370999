"""From a public function to PyTorch's dispatcher. torch.compile traces this."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from pointkit._calls.arguments import refuse_masked
from pointkit._calls.description import Description, as_tuple
from pointkit._calls.torch_kernel import refuse, run_on_cpu, run_on_cuda
from pointkit._calls.torch_register import REGISTERED
from pointkit._calls.torch_shortcut import run_if_plain


def call(operator: Description, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    if not torch.compiler.is_compiling() and (results := run_if_plain(operator, arguments)):
        return results
    registered = REGISTERED[operator.binding]
    overload, uncaptured, check_indices, waits, summed, conditions, multiplied = registered[:7]
    given = _as_tensors(operator, arguments)
    if forward_ad._current_level >= 0:
        _leave_duals_to_eager_mode(operator)
    if (
        summed is not None
        and _is_half_under_autocast(given[summed])
        and all(given[at] == value for at, value in conditions)
    ):
        given[summed] = given[summed].float()
    for at in multiplied:
        given[at] = _narrowed_under_autocast(given[at])
    if (
        uncaptured is not None
        and given[operator.lead].is_cuda
        and (given[check_indices] or _has_host_counts(operator, given) or waits(*given))
    ):
        overload = uncaptured
    return as_tuple(overload(*given))


def call_directly(operator: Description, arguments: tuple[Any, ...]) -> None:
    """For an operator without outputs, which only prepares later calls."""
    if torch._C._are_functorch_transforms_active():
        return  # their tensors have no memory to read
    given = _as_tensors(operator, arguments)
    lead = given[operator.lead]
    if lead.layout != torch.strided or not (lead.is_cpu or lead.is_cuda):
        refuse(operator, *given)
    (run_on_cpu if lead.is_cpu else run_on_cuda)(operator, *given)


def _leave_duals_to_eager_mode(operator: Description) -> None:
    """A compiled graph enters a dual level unseen by Python, so the tangents would be lost."""
    if torch.compiler.is_compiling() and not torch._C._are_functorch_transforms_active():
        raise NotImplementedError(
            f"{operator.name}: torch.compile needs torch.func.jvp in place of dual_level"
        )


def _as_tensors(operator: Description, arguments: tuple[Any, ...]) -> list[Any]:
    given = list(arguments)
    for at, name, kind in operator.arrays:
        value = given[at]
        if (value is not None or not kind.startswith("optional")) and not isinstance(value, Tensor):
            given[at] = _as_counts(operator, name, value, kind)
    return given


def _has_host_counts(operator: Description, given: list[Any]) -> bool:
    counts = [given[at] for at, _, kind in operator.arrays if kind.endswith("counts")]
    return any(each is not None and each.is_cpu for each in counts)


def _is_half_under_autocast(value: Tensor) -> bool:
    is_half = value.dtype in (torch.float16, torch.bfloat16)
    return is_half and not value.is_meta and torch.is_autocast_enabled(value.device.type)


def _narrowed_under_autocast(value: Tensor | None) -> Tensor | None:
    if value is None or value.is_meta or not torch.is_autocast_enabled(value.device.type):
        return value
    if not value.is_floating_point() or value.dtype == torch.float64:
        return value
    return value.to(torch.get_autocast_dtype(value.device.type))


def _as_counts(operator: Description, name: str, value: Any, kind: str) -> Tensor:
    if not kind.endswith("counts"):
        raise TypeError(
            f"{operator.name}: {name} must be a torch tensor, as {operator.lead_name} is, "
            f"but is {type(value).__name__}"
        )
    if isinstance(value, (list, tuple)) and len(value) == 0:
        return torch.zeros(0, dtype=torch.int64, device="cpu")  # PyTorch takes [] for floats
    if not torch.compiler.is_compiling():
        refuse_masked(operator.name, name, value)
    try:
        # A copy, since the backward pass reads the counts, and NumPy's may have changed by then.
        return torch.tensor(
            value if isinstance(value, (list, tuple, range)) else value.copy(), device="cpu"
        )
    except (AttributeError, TypeError, ValueError, RuntimeError):
        raise TypeError(
            f"{operator.name}: {name} must be a list or array of ints, but is {value!r:.80}"
        ) from None
