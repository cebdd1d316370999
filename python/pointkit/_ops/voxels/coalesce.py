from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import choice, index_dtype_name
from pointkit._calls.description import DTYPES, Array, FoundSize, Indices, Outputs
from pointkit._calls.operator import operator
from pointkit._ops.reductions import MAX, MEAN, MIN, REDUCTIONS, Reduction


class Coalesced(NamedTuple):
    indices: Array
    values: Array
    inverse: Array


def winners(merged_shape: Sequence[int], reduce: int) -> tuple[Sequence[int], Any]:
    """The entries that maxima and minima come from, for their gradient."""
    return merged_shape if reduce in (MAX, MIN) else (0,), DTYPES["int32"]


@operator("new_values new_indices inverse sizes winners")
def _coalesce(
    indices: Indices,
    values: Array,
    reduce: Annotated[int, REDUCTIONS],
    extents: list[int] | None,
    index_dtype: str,
    rows: FoundSize,
) -> Outputs:
    merged, dtype = (rows, *values.shape[1:]), DTYPES[index_dtype]
    return [
        (merged, values.dtype),
        ((rows, *indices.shape[1:]), dtype),
        (indices.shape[:1], dtype),
        ((rows if reduce == MEAN else 0,), dtype),
        winners(merged, reduce),
    ]


def coalesce(
    indices: Indices, values: Array, *, reduce: Reduction = "sum", index_dtype: Any = np.int64
) -> Coalesced:
    """Sort the entries of a sparse array by their coordinates, and merge those that share them.

    Args:
        indices: (n, m) int32 or int64, a row for each entry. They may be negative.
        values: (n, ...) floats, int32 or int64. A mean needs floats.
        reduce: "sum", "mean", "max" or "min". A NaN wins a maximum or minimum.
        index_dtype: int64 or int32.

    Returns:
        `indices` (U, m), ascending with the first column the most significant; `values` (U, ...);
        and `inverse` (n,), each entry's row in them.
    """
    merged, coordinates, inverse, _, _ = _coalesce.run(
        indices,
        values,
        choice("coalesce", "reduce", reduce, REDUCTIONS),
        None,
        index_dtype_name("coalesce", "index_dtype", index_dtype),
    )
    return Coalesced(coordinates, merged, inverse)
