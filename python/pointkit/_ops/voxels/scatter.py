import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from pointkit._calls import arguments
from pointkit._calls.description import (
    DTYPES,
    Array,
    Indices,
    OptionalArray,
    OptionalIndices,
    Outputs,
    is_tensor,
    shape_of,
)
from pointkit._calls.operator import operator
from pointkit._ops.reductions import MAX, MEAN, MIN, REDUCTIONS, SUM, Reduction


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


@operator("grad_values")
def _scatter_grad(
    grad_y: Array,
    idx: Indices,
    reduce: Annotated[int, REDUCTIONS],
    winners: OptionalIndices,
    sizes: OptionalIndices,
    check_indices: bool | None,
) -> Outputs:
    return [((*idx.shape, *grad_y.shape[1:]), grad_y.dtype)]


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


def _flat(array: Array, axes: int) -> Array:
    shape = shape_of(array)
    whole = array if is_tensor(array) else np.asarray(array)
    return whole.reshape(math.prod(shape[:axes]), *shape[axes:])


def scatter_grad(
    grad_y: Array,
    idx: Indices,
    *,
    reduce: Reduction = "sum",
    values: OptionalArray = None,
    check_indices: bool | None = None,
) -> Array:
    """The gradient of `scatter`, and of the other operators that merge rows.

    Args:
        grad_y: floats in the shape of the merged rows.
        idx: (n,): that of `scatter`, the `unique_indices` of `coalesce_sparse`, or the `inverse`
            of `coalesce` or `voxelize`.
        values: what was merged. Only a sum does without it.

    Returns:
        (n, ...), in the dtype of `grad_y`.
    """
    name = "scatter_grad"
    reduction = arguments.choice(name, "reduce", reduce, REDUCTIONS)
    check = arguments.index_check(name, check_indices)
    if reduction == SUM:
        return _scatter_grad.run(grad_y, idx, SUM, None, None, check)[0]
    if values is None:
        raise ValueError(f"{name}: reduce={reduce!r} needs the values that were merged")
    merged, given, entries = shape_of(grad_y), shape_of(values), shape_of(idx)
    if len(merged) == 0 or given != (*entries, *merged[1:]):
        raise ValueError(
            f"{name}: values must have a row like those of grad_y, {merged}, for each entry of "
            f"idx, {entries}, but has shape {given}"
        )
    rows = values, idx
    if len(entries) > 1:  # of a padded batch
        rows = _flat(values, len(entries)), _flat(idx, len(entries))
    _, winners, sizes = _scatter.run_for(name, *rows, merged[0], reduction, False, "int32", False)
    needed = (None, sizes) if reduction == MEAN else (winners, None)
    return _scatter_grad.run(grad_y, idx, reduction, *needed, check)[0]
