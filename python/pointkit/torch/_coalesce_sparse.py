from typing import Any

import torch
from torch import Tensor

from pointkit._coalesce_sparse import _coalesce_sparse
from pointkit._stack_group_points import _stack_group_points
from pointkit.torch._register import Gradients, register


def _gather(saved: Any, grad: Tensor) -> Gradients:
    """Each entry is a group of one, in a single cloud."""
    rows, entries = (
        torch.full((1,), count, dtype=torch.int64, device="cpu")
        for count in (grad.shape[0], saved.shape[0])
    )
    table = grad.unsqueeze(-1).flatten(1)
    (gathered,) = _stack_group_points.run(
        table, rows, saved.unique_indices[:, None], entries, False
    )
    return {"values": gathered.view(saved.shape)}


register(
    _coalesce_sparse,
    "new_values new_indices",
    backward=_gather,
    saves="unique_indices",
    is_sum=True,
)
