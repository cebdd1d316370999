"""PyTorch 2.16 has no `torch.jit.script`, which some code bases use while they are imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import torch


@contextmanager
def _with_a_script_decorator() -> Iterator[None]:
    is_missing = not hasattr(torch.jit, "script")
    if is_missing:
        vars(torch.jit)["script"] = lambda function: function
    try:
        yield
    finally:
        if is_missing:
            del vars(torch.jit)["script"]


module = SimpleNamespace(_while_running=_with_a_script_decorator)
