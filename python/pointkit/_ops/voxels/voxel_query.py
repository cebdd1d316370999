from collections.abc import Sequence
from typing import Any

import numpy as np

from pointkit._calls.arguments import index_check, index_dtype_name, number, size, sizes
from pointkit._calls.description import DTYPES, Array, Indices, Outputs
from pointkit._calls.operator import operator


@operator("idx")
def _voxel_query(
    query: Array,
    points: Array,
    cells: Indices,
    grid: Indices,
    reach: list[int],
    radius: float,
    k: int,
    index_dtype: str,
    check_indices: bool | None,
) -> Outputs:
    return [((*query.shape[:1], k), DTYPES[index_dtype])]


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
    name = "voxel_query"
    return _voxel_query.run(
        query,
        points,
        cells,
        grid,
        sizes(name, "reach", reach, 3),
        number(name, "radius", radius),
        size(name, "k", k),
        index_dtype_name(name, "index_dtype", index_dtype),
        index_check(name, check_indices),
    )[0]
