from typing import Any

import numpy as np

from pointkit._calls.arguments import flag, index_dtype_name, number, optional_size
from pointkit._calls.description import DTYPES, Array, FoundSize, OptionalIndices, Outputs
from pointkit._calls.operator import operator


@operator("idx")
def _nms(
    boxes: Array,
    scores: Array,
    labels: OptionalIndices,
    threshold: float,
    bev: bool,
    max_kept: int | None,
    index_dtype: str,
    kept: FoundSize,
) -> Outputs:
    return [((kept,), DTYPES[index_dtype])]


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
    return _nms.run(
        boxes,
        scores,
        labels,
        number("nms", "threshold", threshold),
        flag("nms", "bev", bev),
        optional_size("nms", "max_kept", max_kept),
        index_dtype_name("nms", "index_dtype", index_dtype),
    )[0]
