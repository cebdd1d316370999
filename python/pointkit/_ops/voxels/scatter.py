from typing import Annotated, Any, NamedTuple

import numpy as np

from pointkit._calls import arguments
from pointkit._calls.description import DTYPES, Array, Indices, Outputs
from pointkit._calls.operator import operator
from pointkit._ops.reductions import MAX, MEAN, MIN, REDUCTIONS, Reduction


class Scattered(NamedTuple):
    y: Array
    winners: Array


@operator("y winners sizes")
def _scatter(
    values: Array,
    idx: Indices,
    size: int,
    reduce: Annotated[int, REDUCTIONS],
    is_sorted: bool,
    index_dtype: str,
    check_indices: bool | None,
) -> Outputs:
    shape = (size, *values.shape[1:])
    return [
        (shape, values.dtype),
        (shape if reduce in (MAX, MIN) else (0,), DTYPES[index_dtype]),
        ((size if reduce == MEAN else 0,), DTYPES["int32"]),
    ]


def scatter(
    values: Array,
    idx: Indices,
    size: int,
    *,
    reduce: Reduction = "sum",
    return_winners: bool = False,
    is_sorted: bool = False,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Array | Scattered:
    """Reduce row i of `values` into row `idx[i]` of the result. A row without entries is 0.

    Args:
        values: (n, ...) floats, int32 or int64. A mean needs floats.
        idx: (n,) int32 or int64, below `size`; -1 skips an entry.
        reduce: "sum", "mean", "max" or "min". A NaN wins a maximum or minimum.
        return_winners: for "max" and "min", also return the first entry that attains each result,
            or -1 in a row without entries. That entry gets the gradient.
        is_sorted: a promise that `idx` never descends, which spares a GPU its sort. It is checked
            with the indices. The CPU never sorts.
        index_dtype: int64 or int32, for the winners.
        check_indices: whether any other index out of range raises `IndexError` or counts as -1.

    Returns:
        `y`, (size, ...) in the dtype of `values`; or `y` and `winners`, of the same shape.
    """
    name = "scatter"
    reduction = arguments.choice(name, "reduce", reduce, REDUCTIONS)
    dtype = arguments.index_dtype_name(name, "index_dtype", index_dtype)
    if arguments.flag(name, "return_winners", return_winners) and reduction not in (MAX, MIN):
        raise ValueError(f"{name}: only 'max' and 'min' have winners, but reduce is {reduce!r}")
    y, winners, _ = _scatter.run(
        values,
        idx,
        arguments.size(name, "size", size),
        reduction,
        arguments.flag(name, "is_sorted", is_sorted),
        dtype if return_winners else "int32",
        arguments.index_check(name, check_indices),
    )
    return Scattered(y, winners) if return_winners else y
