from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import flag, index_dtype_name
from pointkit._calls.description import TorchRules, result
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, OptionalCounts
from pointkit._calls.vmap import AsClouds, as_queries

_points_in_boxes = Operator("points_in_boxes")
_box_query = Operator("box_query")


@result
class BoxPoints(NamedTuple):
    idx: Array
    num_points: Array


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
    dtype = index_dtype_name("points_in_boxes", "index_dtype", index_dtype)
    if flag("points_in_boxes", "all_boxes", all_boxes):
        dtype = "bool"
    return _points_in_boxes(
        points, boxes, point_counts, box_counts, dtype, check_indices, absolute
    )[0]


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
    scene = boxes, points, box_counts, point_counts
    return BoxPoints(*_box_query(*scene, k, index_dtype, check_indices, absolute))


_points_in_boxes.torch = TorchRules(
    vmap=[as_queries("points", counts="point_counts"), AsClouds("points", stack="boxes")]
)
_box_query.torch = TorchRules(vmap=[as_queries("boxes", counts="box_counts"), AsClouds("boxes")])
