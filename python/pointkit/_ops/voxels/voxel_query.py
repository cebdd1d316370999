from collections.abc import Sequence
from typing import Any

import numpy as np

from pointkit._calls.arguments import sizes
from pointkit._calls.description import TorchRules
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Indices
from pointkit._calls.vmap import as_queries

_voxel_query = Operator("voxel_query")
_voxel_query.torch = TorchRules(vmap=[as_queries("query cells")])


def voxel_query(
    query: Array,
    points: Array,
    cells: Indices,
    grid: Indices,
    reach: int | Sequence[int],
    radius: float,
    k: int,
    *,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Array:
    """The first `k` points within `radius` of each query, among the cells around its own.

    Args:
        query, points: floats, (M, D) and (N, D).
        cells: (M, 4) int32 or int64: each query's place in `grid`, which may lie outside it.
        grid: (B, X, Y, Z) int32 or int64: the row of `points` in each cell, or -1.
        reach: the cells to either side, for all three axes or for each. That window is scanned in
            the grid's order.
        radius: a point at exactly this distance is a hit.
        check_indices: whether any other row in `grid` raises `IndexError` or counts as -1. Checking
            reads the whole grid.

    Returns:
        (M, k) rows of `points`, with -1 in spare slots.
    """
    window = sizes("voxel_query", "reach", reach, 3)
    return _voxel_query(query, points, cells, grid, window, radius, k, index_dtype, check_indices)[
        0
    ]
