from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.derivatives import Call, Derivative, Gradient
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array
from pointkit._ops.reductions import SUM
from pointkit._ops.voxels.scatter import UNSORTED, _scatter

_unique = Operator("unique")
_unique_consecutive = Operator("unique_consecutive")


@result
class Unique(NamedTuple):
    values: Array
    inverse: Array
    counts: Array
    first: Array


def unique(x: Array, *, index_dtype: Any = np.int64) -> Unique:
    """The distinct values or rows, ascending. -0.0 equals 0.0, and each NaN stands alone, last.

    Args:
        x: (n,) of any dtype, or (n, m) integers, whose first column is the most significant.
        index_dtype: int64 or int32.

    Returns:
        `values`, (U,) or (U, m); `inverse`, (n,), with `values[inverse] == x`; and each value's
        `counts` and `first` position, (U,).
    """
    return Unique(*_unique(x, index_dtype))


def unique_consecutive(x: Array, *, index_dtype: Any = np.int64) -> Unique:
    """As `unique`, but it merges only neighbours, and keeps their order."""
    return Unique(*_unique_consecutive(x, index_dtype))


def _first_positions(call: Call) -> dict[str, Any]:
    return {"idx": call.first, "size": call.x.shape[0], "reduce": SUM, **UNSORTED}


_GRADIENT = Gradient(_scatter, "x", "values", lambda call, x: [x.index_select(0, call.idx)])
_unique.torch = _unique_consecutive.torch = TorchRules(
    Derivative(_GRADIENT, "values", given=_first_positions)
)
