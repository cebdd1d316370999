from typing import Any

import numpy as np

from pointkit._calls.operator import Operator
from pointkit._calls.types import Array

_adjacent_difference = Operator("adjacent_difference")


def adjacent_difference(x: Array, *, dtype: Any = np.int32) -> Array:
    """Flag each element that differs from the one before it; the first flag is 0.

    Floats compare by value: -0.0 equals 0.0, and a NaN differs from everything.

    Args:
        x: any shape, read as flat; bool, integers or floats.
        dtype: int32 or int64.

    Returns:
        Zeros and ones in the shape of `x`. Their running sum numbers the runs of equal values.
    """
    return _adjacent_difference(x, dtype)[0]
