"""In place of the `numba.cuda` kernel that both code bases score KITTI with."""

from typing import Any

import numpy as np

import pointkit
from pointkit.compat._shared.errors import speaks_as

__all__ = ["rotate_iou_gpu_eval"]


@speaks_as(a="boxes", b="query_boxes")
def rotate_iou_gpu_eval(
    boxes: Any, query_boxes: Any, criterion: int = -1, device_id: int = 0
) -> Any:
    """(N, 5) and (K, 5), turned clockwise, give (N, K) in float32.

    That is the overlap over the union for a `criterion` of -1, over the query box's area for 0,
    over the other box's for 1, and otherwise the overlap itself.
    """
    if len(boxes) == 0 or len(query_boxes) == 0:
        return np.zeros((len(boxes), len(query_boxes)), np.float32)
    a, b = (
        given.astype(np.float32) * np.array([1, 1, 1, 1, -1], "f") for given in (boxes, query_boxes)
    )
    if criterion == -1:
        return np.nan_to_num(pointkit.box_iou(a, b), copy=False)
    areas = {0: b[:, 2] * b[:, 3], 1: a[:, 2:3] * a[:, 3:4]}.get(criterion, 1)
    overlap = np.nan_to_num(pointkit.box_overlap(a, b), copy=False)
    return np.divide(overlap, areas, out=overlap, where=overlap > 0)
