from typing import Any

import numpy as np

from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, OptionalIndices

_nms = Operator("nms")


def nms(
    boxes: Array,
    scores: Array,
    threshold: float,
    *,
    labels: OptionalIndices = None,
    bev: bool = False,
    max_kept: int | None = None,
    index_dtype: Any = np.int64,
) -> Array:
    """Non-maximum suppression: the indices of the boxes that are kept, best score first.

    Boxes are taken by falling score, and one goes if its `box_iou` with a kept box is above
    `threshold`. Equal scores go by index, and NaN comes last.

    Args:
        boxes: floats, (N, 7) or (N, 5), as for `box_iou`.
        scores: (N,) floats.
        labels: (N,) int32 or int64. Only boxes with the same label suppress each other, so
            several classes and clouds can go through one call.
        bev: ignore z and dz.
        max_kept: return at most this many, of all labels together.
        index_dtype: int64 or int32.
    """
    return _nms(boxes, scores, labels, threshold, bev, max_kept, index_dtype)[0]
