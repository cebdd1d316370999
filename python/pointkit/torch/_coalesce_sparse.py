import math
from typing import Any

import torch
from torch import Tensor

from pointkit._coalesce_sparse import SparseEntries, _coalesce_sparse
from pointkit._stack_group_points import _stack_group_points
from pointkit.torch._register import Gradients, register, register_result


def gather_rows(grad: Tensor, rows: Tensor) -> Tensor:
    """`grad[rows]`, with zeros for -1. Each entry is a group of one, in a single cloud."""
    table_count, row_count = (
        torch.full((1,), count, dtype=torch.int64, device=grad.device)
        for count in (grad.shape[0], rows.numel())
    )
    table = grad.reshape(grad.shape[0], math.prod(grad.shape[1:]))
    (gathered,) = _stack_group_points.run(
        table, table_count, rows.flatten()[:, None], row_count, False
    )
    return gathered.view(*rows.shape, *grad.shape[1:])  # type: ignore[no-any-return]


def _backward(saved: Any, grad: Tensor) -> Gradients:
    return {"values": gather_rows(grad, saved.unique_indices)}


register(
    _coalesce_sparse,
    "new_values new_indices",
    backward=_backward,
    saves="unique_indices",
    sums="values",
)
register_result(SparseEntries)
