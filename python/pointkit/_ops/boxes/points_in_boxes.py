from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import flag, index_check, index_dtype_name, size
from pointkit._calls.description import DTYPES, Array, OptionalCounts, Outputs
from pointkit._calls.operator import operator
from pointkit._ops.absolute import from_the_top


class BoxPoints(NamedTuple):
    idx: Array
    num_points: Array


@operator("idx")
def _points_in_boxes(
    points: Array,
    boxes: Array,
    point_counts: OptionalCounts,
    box_counts: OptionalCounts,
    dtype: str,
    check_indices: bool | None,
) -> Outputs:
    return [((*points.shape[:-1], *(boxes.shape[-2:-1] if dtype == "bool" else ())), DTYPES[dtype])]


@operator("idx num_points")
def _box_query(
    boxes: Array,
    points: Array,
    box_counts: OptionalCounts,
    point_counts: OptionalCounts,
    k: int,
    index_dtype: str,
    check_indices: bool | None,
) -> Outputs:
    return [((*boxes.shape[:-1], k), DTYPES[index_dtype]), (boxes.shape[:-1], DTYPES[index_dtype])]


def points_in_boxes(
    points: Array,
    boxes: Array,
    *,
    all_boxes: bool = False,
    point_counts: OptionalCounts = None,
    box_counts: OptionalCounts = None,
    absolute: bool = False,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> Array:
    """The first box that holds each point, or -1: (..., N). A face belongs to its box.

    Args:
        points: floats, (N, F) or (B, N, F), that start with x, y, z; or with x, y for 5 columns.
        boxes: floats, (M, 7) or (B, M, 7), or with 5 columns, as for `box_iou`.
        all_boxes: return whether each box holds each point, (..., N, M). Not for stacked clouds.
        point_counts, box_counts: (B,) lengths of padded 3-D arrays, or rows of stacked 2-D ones.
        absolute: whether the indices of stacked clouds count from the top of the stack, and not
            from their own cloud.
        index_dtype: int64 or int32.
        check_indices: whether counts that are on a GPU are checked or clamped; by default clamped.
    """
    name = "points_in_boxes"
    dtype = index_dtype_name(name, "index_dtype", index_dtype)
    (idx,) = _points_in_boxes.run(
        points,
        boxes,
        point_counts,
        box_counts,
        "bool" if flag(name, "all_boxes", all_boxes) else dtype,
        index_check(name, check_indices),
    )
    if flag(name, "absolute", absolute):
        return from_the_top(idx, point_counts, boxes, box_counts)
    return idx


def box_query(
    boxes: Array,
    points: Array,
    k: int,
    *,
    box_counts: OptionalCounts = None,
    point_counts: OptionalCounts = None,
    absolute: bool = False,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> BoxPoints:
    """Each box's first `k` points by index. The arguments are those of `points_in_boxes`.

    Returns:
        `idx` (..., M, k), with -1 in spare slots; and `num_points` (..., M), the number of all
        points that each box holds.
    """
    name = "box_query"
    idx, num_points = _box_query.run(
        boxes,
        points,
        box_counts,
        point_counts,
        size(name, "k", k),
        index_dtype_name(name, "index_dtype", index_dtype),
        index_check(name, check_indices),
    )
    if flag(name, "absolute", absolute):
        idx = from_the_top(idx, box_counts, points, point_counts)
    return BoxPoints(idx, num_points)
