"""How PyTorch sees these operators: their derivatives, and what autocast widens."""

import math
from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch_register import Gradients, register, register_result
from pointkit._ops.gather.stack_group_points import _stack_group_points
from pointkit._ops.reductions import MEAN, SUM
from pointkit._ops.voxels.adjacent_difference import _adjacent_difference
from pointkit._ops.voxels.coalesce import Coalesced, _coalesce
from pointkit._ops.voxels.coalesce_sparse import SparseEntries, _coalesce_sparse
from pointkit._ops.voxels.scatter import Scattered, _scatter
from pointkit._ops.voxels.unique import Unique, _unique, _unique_consecutive
from pointkit._ops.voxels.voxel_query import _voxel_query
from pointkit._ops.voxels.voxelize import (
    HardVoxels,
    Voxels,
    _hard_voxelize,
    _voxel_cells,
    _voxelize,
)


def _gather_rows(grad: Tensor, rows: Tensor) -> Tensor:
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


def _narrows_coordinates(*arguments: Any) -> bool:
    """The host then checks that they fit."""
    _, _, indices, *_, index_dtype = arguments
    return bool(indices.dtype == torch.int64 and index_dtype == "int32")


def _coalesce_sparse_backward(saved: Any, grad: Tensor) -> Gradients:
    return {"values": _gather_rows(grad, saved.unique_indices)}


register(_adjacent_difference)
register(
    _coalesce_sparse,
    backward=_coalesce_sparse_backward,
    saves="unique_indices",
    sums="values",
    waits=_narrows_coordinates,
)
register_result(SparseEntries)


def _unique_backward(saved: Any, grad: Tensor) -> Gradients:
    return {"x": grad.new_zeros(saved.shapes["x"]).scatter(0, saved.first.long(), grad)}


for operator in (_unique, _unique_consecutive):
    register(operator, backward=_unique_backward, saves="first")
register_result(Unique)


def _spread(saved: Any, grad: Tensor, rows: Tensor) -> Tensor:
    """From the gradient of the merged rows to that of their entries, which went to `rows`."""
    trailing = grad.shape[1:]
    if saved.reduce == SUM:
        return _gather_rows(grad, rows)
    if saved.reduce == MEAN:
        # A half type cannot hold every count.
        sizes = saved.sizes.clamp(min=1).to(torch.promote_types(grad.dtype, torch.float32))
        shares = grad / sizes[(..., *[None] * len(trailing))]
        return _gather_rows(shares.to(grad.dtype), rows)
    table = (grad.shape[0], math.prod(trailing))
    entries = grad.new_zeros(1 + rows.numel(), table[1])  # the first for rows without a winner
    entries = entries.scatter(0, saved.winners.view(table).long() + 1, grad.reshape(table))
    return entries[1:].view(*rows.shape, *trailing)


def _scatter_backward(saved: Any, grad: Tensor) -> Gradients:
    return {"values": _spread(saved, grad, saved.idx)}


register(
    _scatter,
    backward=_scatter_backward,
    saves="idx sizes winners",
    sums="values",
    when={"reduce": SUM},
)
register_result(Scattered)


def _coalesce_backward(saved: Any, grad: Tensor) -> Gradients:
    return {"values": _spread(saved, grad, saved.inverse)}


register(
    _coalesce,
    backward=_coalesce_backward,
    saves="inverse sizes winners",
    sums="values",
    when={"reduce": SUM},
)
register_result(Coalesced)


def _voxelize_backward(saved: Any, grad: Tensor) -> Gradients:
    # A point's cell does not change under a small move.
    found = _spread(saved, grad, saved.inverse) if "features" in saved.wants else None
    return {"points": None, "features": found}


register(
    _voxelize,
    backward=_voxelize_backward,
    saves="inverse sizes winners",
    sums="features",
    when={"reduce": SUM},
)
register(_hard_voxelize)
register(_voxel_cells)
register(_voxel_query)
register_result(Voxels)
register_result(HardVoxels)
