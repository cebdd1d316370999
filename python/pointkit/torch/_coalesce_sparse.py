import math
from typing import Any

import torch
from torch import Tensor

from pointkit._coalesce_sparse import SparseEntries, _coalesce_sparse
from pointkit._stack_group_points import _stack_group_points
from pointkit.torch._register import Gradients, register, register_result


def _gather(saved: Any, grad: Tensor) -> Gradients:
    """Each entry is a group of one, in a single cloud."""
    rows, entries = (
        torch.full((1,), count, dtype=torch.int64, device=grad.device)
        for count in (grad.shape[0], saved.shapes["values"][0])
    )
    table = grad.reshape(grad.shape[0], math.prod(grad.shape[1:]))
    (gathered,) = _stack_group_points.run(
        table, rows, saved.unique_indices[:, None], entries, False
    )
    return {"values": gathered.view(saved.shapes["values"])}


register(
    _coalesce_sparse,
    "new_values new_indices",
    backward=_gather,
    saves="unique_indices",
    is_sum=True,
)
register_result(SparseEntries)
