"""How PyTorch sees these operators: their derivatives, vmap and autocast."""

from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch_derivatives import Call, Derivative, Gradient, Refusal, run
from pointkit._calls.torch_register import register, register_result
from pointkit._calls.torch_vmap import AsClouds, as_channels, as_queries
from pointkit._ops.reductions import MAX, MEAN, MIN, SUM
from pointkit._ops.voxels.adjacent_difference import _adjacent_difference
from pointkit._ops.voxels.coalesce import Coalesced, _coalesce
from pointkit._ops.voxels.coalesce_sparse import SparseEntries, _coalesce_sparse
from pointkit._ops.voxels.scatter import Scattered, _scatter, _scatter_grad
from pointkit._ops.voxels.unique import Unique, _unique, _unique_consecutive
from pointkit._ops.voxels.voxel_query import _voxel_query
from pointkit._ops.voxels.voxelize import (
    HardVoxels,
    Voxels,
    _hard_voxelize,
    _voxel_cells,
    _voxelize,
)

_UNSORTED = {"is_sorted": False, "index_dtype": "int32"}


def _merge_tangent(call: Call, values: Tensor) -> list[Tensor]:
    size, *trailing = call.seed_shapes[0]
    idx = call.idx.reshape(call.idx.numel())
    values = values.reshape(idx.numel(), *trailing)
    if call.winners is None:
        return [run(_scatter, call, values=values, idx=idx, size=size, **_UNSORTED)[0]]
    with_none = torch.cat([values.new_zeros((1, *trailing)), values])
    return [with_none.gather(0, call.winners.long() + 1)]


_MERGE = Gradient(_scatter_grad, "values", "grad_y", _merge_tangent)


def _merged_by(idx: str, through: str, operand: str = "values") -> Derivative:
    """For an operator that merges entries into the rows `idx`, and sums unless it has `reduce`."""

    def given(call: Call) -> dict[str, Any]:
        reduce = getattr(call, "reduce", SUM)
        return {
            "idx": getattr(call, idx),
            "reduce": reduce,
            "winners": call.winners if reduce in (MAX, MIN) else None,
            "sizes": call.sizes if reduce == MEAN else None,
        }

    return Derivative(_MERGE, through, operands=operand, given=given)


register(
    _scatter,
    _merged_by("idx", "y"),
    as_channels("values", "y winners"),
    sums="values",
    when={"reduce": SUM},
)
register(_scatter_grad, _MERGE, as_channels("grad_y winners", "grad_values"))
register_result(Scattered)


def _narrows_coordinates(*arguments: Any) -> bool:
    """The host then checks that they fit."""
    _, _, indices, *_, index_dtype = arguments
    return bool(indices.dtype == torch.int64 and index_dtype == "int32")


register(
    _coalesce_sparse,
    _merged_by("unique_indices", "new_values"),
    as_channels("values", "new_values"),
    sums="values",
    waits=_narrows_coordinates,
)
register_result(SparseEntries)

register(
    _coalesce,
    _merged_by("inverse", "new_values"),
    as_channels("values", "new_values winners"),
    sums="values",
    when={"reduce": SUM},
)
register_result(Coalesced)

# The points are no operand: a point's cell does not change under a small move.
register(
    _voxelize,
    _merged_by("inverse", "new_features", "features"),
    as_channels("features", "new_features winners"),
    sums="features",
    when={"reduce": SUM},
)
register_result(Voxels)


def _first_positions(call: Call) -> dict[str, Any]:
    return {"idx": call.first, "size": call.x.shape[0], "reduce": SUM, **_UNSORTED}


_PICK = Gradient(_scatter, "x", "values", lambda call, x: [x.index_select(0, call.idx)])
for operator in (_unique, _unique_consecutive):
    register(operator, Derivative(_PICK, "values", given=_first_positions))
register_result(Unique)

register(_hard_voxelize, Refusal("voxels", "hard_voxelize has no derivative, so detach its input"))
register_result(HardVoxels)
register(_adjacent_difference)
register(_voxel_cells, None, AsClouds("points"))
register(_voxel_query, None, as_queries("query cells"))
