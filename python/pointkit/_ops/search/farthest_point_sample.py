from collections.abc import Sequence
from typing import Any

import numpy as np

from pointkit._calls.arguments import is_sequence, size
from pointkit._calls.derivatives import Call
from pointkit._calls.description import TorchRules
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, OptionalCounts
from pointkit._calls.vmap import AsClouds, Form
from pointkit._errors import argument_error

_farthest_point_sample = Operator("farthest_point_sample")


def _one_or_each(name: str, value: Any, clouds: Any) -> tuple[int, list[int]]:
    if is_sequence(value):
        if len(value) == 0 and len(clouds) > 0:  # further on, an empty list stands for none
            raise argument_error(ValueError, "farthest_point_sample", name, "is empty")
        return 0, [size("farthest_point_sample", name, each) for each in value]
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
    clouds = points if counts is None else counts
    samples = *_one_or_each("k", k, clouds), *_one_or_each("start", start, clouds)
    return _farthest_point_sample(
        points, counts, *samples, check_indices, index_dtype, distinct, absolute
    )[0]


def _for_more_clouds(call: Call, examples: int, _: Form) -> dict[str, Any]:
    return {"each_k": list(call.each_k) * examples, "each_start": list(call.each_start) * examples}


_farthest_point_sample.torch = TorchRules(vmap=[AsClouds("points", 2, _for_more_clouds)])
