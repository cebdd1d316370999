"""All that `cuda_as_cpu` changes in PyTorch. docs/models.md lists it too."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

AS_CPU = f"{__name__}:_after_import"
_ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


def lacks_gpu() -> bool:
    """Whether PyTorch is installed, and sees no GPU.

    It asks NVML. Asking CUDA would fix CUDA_VISIBLE_DEVICES before the script has set it, and
    leave forked workers without a GPU.
    """
    if not find_spec("torch"):
        return False
    import torch

    was_set = _ASK_NVML in os.environ
    os.environ.setdefault(_ASK_NVML, "1")
    try:
        return not torch.cuda.is_available()
    finally:
        if not was_set:
            del os.environ[_ASK_NVML]


def patch() -> None:
    if not lacks_gpu():
        return
    import torch

    def stay(tensor: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return tensor

    setattr(torch.Tensor, "cuda", stay)  # noqa: B010 - mypy refuses to assign a method
    # -1 is what `get_device` gives on the CPU, so code that compares the two is content.
    vars(torch.cuda).update(
        FloatTensor=torch.FloatTensor, IntTensor=torch.IntTensor, current_device=lambda: -1
    )


@contextmanager
def _then_patch() -> Iterator[None]:
    yield
    patch()


_after_import = SimpleNamespace(_while_running=_then_patch)
