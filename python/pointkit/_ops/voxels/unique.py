from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import index_dtype_name
from pointkit._calls.description import DTYPES, Array, FoundSize, Outputs
from pointkit._calls.operator import operator


class Unique(NamedTuple):
    values: Array
    inverse: Array
    counts: Array
    first: Array


def _distinct(x: Array, index_dtype: str, rows: int) -> Outputs:
    dtype = DTYPES[index_dtype]
    return [
        ((rows, *x.shape[1:]), x.dtype),
        (x.shape[:1], dtype),
        ((rows,), dtype),
        ((rows,), dtype),
    ]


@operator("values inverse counts first")
def _unique(x: Array, index_dtype: str, rows: FoundSize) -> Outputs:
    return _distinct(x, index_dtype, rows)


@operator("values inverse counts first")
def _unique_consecutive(x: Array, index_dtype: str, rows: FoundSize) -> Outputs:
    return _distinct(x, index_dtype, rows)


def unique(x: Array, *, index_dtype: Any = np.int64) -> Unique:
    """The distinct values or rows, ascending. -0.0 equals 0.0, and each NaN stands alone, last.

    Args:
        x: (n,) of any dtype, or (n, m) integers, whose first column is the most significant.
        index_dtype: int64 or int32.

    Returns:
        `values`, (U,) or (U, m); `inverse`, (n,), with `values[inverse] == x`; and each value's
        `counts` and `first` position, (U,).
    """
    return Unique(*_unique.run(x, index_dtype_name("unique", "index_dtype", index_dtype)))


def unique_consecutive(x: Array, *, index_dtype: Any = np.int64) -> Unique:
    """As `unique`, but it merges only neighbours, and keeps their order."""
    dtype = index_dtype_name("unique_consecutive", "index_dtype", index_dtype)
    return Unique(*_unique_consecutive.run(x, dtype))
