from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import index_check, index_dtype_name, size
from pointkit._calls.description import DTYPES, Array, Indices, Outputs
from pointkit._calls.operator import operator


class SparseEntries(NamedTuple):
    indices: Array
    values: Array


@operator("new_values new_indices")
def _coalesce_sparse(
    unique_len: int,
    unique_indices: Indices,
    indices: Indices,
    values: Array,
    check_indices: bool | None,
    index_dtype: str,
) -> Outputs:
    # Sizes from transposed arrays could exhaust memory before the core names the mistake.
    rows = unique_len if indices.shape[:1] == values.shape[:1] == unique_indices.shape else 0
    return [
        (
            (rows, *values.shape[1:]),
            values.dtype,
        ),  # first, or torch.library.opcheck adds it to an int
        ((rows, *indices.shape[1:2]), DTYPES[index_dtype]),
    ]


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
    name = "coalesce_sparse"
    new_values, new_indices = _coalesce_sparse.run(
        size(name, "unique_len", unique_len),
        unique_indices,
        indices,
        values,
        index_check(name, check_indices),
        index_dtype_name(name, "index_dtype", index_dtype),
    )
    return SparseEntries(new_indices, new_values)
