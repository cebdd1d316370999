"""All that `cuda_as_cpu` changes in PyTorch. docs/models.md lists it too."""

from typing import Any

import torch


def _stay(tensor: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
    return tensor


def patch() -> None:
    if torch.cuda.is_available():
        return
    setattr(torch.Tensor, "cuda", _stay)  # noqa: B010 - mypy refuses to assign a method
    # -1 is what `get_device` gives on the CPU, so code that compares the two is content.
    vars(torch.cuda).update(
        FloatTensor=torch.FloatTensor, IntTensor=torch.IntTensor, current_device=lambda: -1
    )
