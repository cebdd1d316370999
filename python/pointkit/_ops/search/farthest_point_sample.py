import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pointkit._calls.arguments import flag, index_check, index_dtype_name, is_sequence, size
from pointkit._calls.description import DTYPES, Array, OptionalCounts, Outputs
from pointkit._calls.operator import operator
from pointkit._ops.absolute import from_the_top


@operator("idx")
def _farthest_point_sample(
    points: Array,
    counts: OptionalCounts,
    k: int,
    each_k: list[int],
    start: int,
    each_start: list[int],
    check_indices: bool | None,
    index_dtype: str,
    distinct: bool = False,
) -> Outputs:
    if points.ndim == 3:
        shape: tuple[int, ...] = (points.shape[0], max(each_k, default=k))
    else:
        shape = (sum(each_k) if each_k else k * (1 if counts is None else math.prod(counts.shape)),)
    return [(shape, DTYPES[index_dtype])]


def _one_or_each(name: str, value: Any, clouds: Any) -> tuple[int, list[int]]:
    if is_sequence(value):
        if len(value) == 0 and len(clouds) > 0:  # further on, an empty list stands for none
            raise ValueError(f"farthest_point_sample: {name} is empty")
        return 0, [size("farthest_point_sample", name, number) for number in value]
    return size("farthest_point_sample", name, value), []


def farthest_point_sample(
    points: Array,
    k: int | Sequence[int],
    *,
    start: int | Sequence[int] = 0,
    counts: OptionalCounts = None,
    distinct: bool = False,
    absolute: bool = False,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Array:
    """Pick, `k` times, the point farthest from those picked; the lowest index wins a tie.

    No point is picked twice, and once a cloud is used up the rest is -1.

    Args:
        points: (N, D) or (B, N, D) floats.
        k, start: the number of samples and the first one: ints, or one for each cloud. A start that
            is not finite moves to the first finite point.
        counts: (B,) lengths of padded 3-D clouds, or rows of stacked 2-D ones.
        distinct: whether a cloud is used up once only copies of its samples are left.
        absolute: whether the indices of stacked clouds count from the top of the stack, and not
            from their own cloud.
        index_dtype: int64 or int32.
        check_indices: whether counts that are on a GPU are checked or clamped; by default clamped.

    Returns:
        Indices, (k,) for one cloud, (B, max k) for a 3-D batch, and (sum of k,) for stacked clouds.
    """
    name = "farthest_point_sample"
    check, dtype = (
        index_check(name, check_indices),
        index_dtype_name(name, "index_dtype", index_dtype),
    )
    clouds = points if counts is None else counts
    one_k, each_k = _one_or_each("k", k, clouds)
    (idx,) = _farthest_point_sample.run(
        points,
        counts,
        one_k,
        each_k,
        *_one_or_each("start", start, clouds),
        check,
        dtype,
        flag(name, "distinct", distinct),
    )
    if flag(name, "absolute", absolute) and counts is not None:
        return from_the_top(idx, each_k or [one_k] * len(counts), points, counts)
    return idx
