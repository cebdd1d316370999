from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices, torch
from pointkit._calls.vmap import as_channels
from pointkit._ops.voxels.scatter import merged_by

_coalesce_sparse = Operator("coalesce_sparse")


@result
class SparseEntries(NamedTuple):
    indices: Array
    values: Array


def coalesce_sparse(
    unique_len: int,
    unique_indices: Indices,
    indices: Indices,
    values: Array,
    *,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> SparseEntries:
    """Add up the entries that map to the same row, in input order.

    float32 adds up in float64 and half types in float32; integer sums wrap.

    Args:
        unique_len: U, the number of rows.
        unique_indices: (n,) int32 or int64: each entry's row, or -1 to skip it.
        indices: (n, m) int32 or int64 coordinates.
        values: (n, ...) floats, int32 or int64.
        index_dtype: int64 or int32, for the coordinates returned.
        check_indices: whether any other row out of range raises `IndexError` or counts as -1.

    Returns:
        `indices` (U, m), each row's from its first entry, and `values` (U, ...). A row without
        entries has coordinates -1 and values 0.
    """
    new_values, new_indices = _coalesce_sparse(
        unique_len, unique_indices, indices, values, check_indices, index_dtype
    )
    return SparseEntries(new_indices, new_values)


def _narrows_coordinates(*arguments: Any) -> bool:
    """The host then checks that they fit."""
    _, _, indices, *_, index_dtype = arguments
    return bool(indices.dtype == torch.int64 and index_dtype == "int32")


_coalesce_sparse.torch = TorchRules(
    merged_by("unique_indices", "new_values"),
    vmap=[as_channels("values", "new_values")],
    sums="values",
    synchronizes=_narrows_coordinates,
)
