from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices
from pointkit._calls.vmap import as_channels
from pointkit._ops.reductions import Reduction
from pointkit._ops.voxels.scatter import merged_by

_coalesce = Operator("coalesce")


@result
class Coalesced(NamedTuple):
    indices: Array
    values: Array
    inverse: Array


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
    merged, coordinates, inverse, _, _ = _coalesce(indices, values, reduce, None, index_dtype)
    return Coalesced(coordinates, merged, inverse)


_coalesce.torch = TorchRules(
    merged_by("inverse", "new_values"),
    vmap=[as_channels("values", "new_values winners")],
    sums="values",
)
