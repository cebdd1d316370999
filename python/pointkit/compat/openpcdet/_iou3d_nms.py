"""In place of `iou3d_nms_cuda`. Its boxes are pointkit's, and it looks at them from above."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

import pointkit
from pointkit.compat._shared.boxes import measured, suppress_in_order
from pointkit.compat._shared.errors import speaks_as


def _filling(name: str, measure: Callable[..., Any], *, paired: bool) -> Callable[..., None]:
    @speaks_as(name, a="boxes_a", b="boxes_b")
    def fill(boxes_a: Tensor, boxes_b: Tensor, out: Tensor) -> None:
        out.copy_(measured(measure, boxes_a, boxes_b, paired=paired, bev=True).view_as(out))

    return fill


boxes_overlap_bev_gpu = _filling("boxes_overlap_bev_gpu", pointkit.box_overlap, paired=False)
boxes_aligned_overlap_bev_gpu = _filling(
    "boxes_aligned_overlap_bev_gpu", pointkit.box_overlap, paired=True
)
paired_boxes_overlap_bev_gpu = _filling(
    "paired_boxes_overlap_bev_gpu", pointkit.box_overlap, paired=True
)
boxes_iou_bev_gpu = _filling("boxes_iou_bev_gpu", pointkit.box_iou, paired=False)
boxes_iou_bev_cpu = _filling("boxes_iou_bev_cpu", pointkit.box_iou, paired=False)
boxes_aligned_iou_bev_cpu = _filling("boxes_aligned_iou_bev_cpu", pointkit.box_iou, paired=True)


def _list_kept(kept: Tensor, keep: Tensor) -> int:
    keep[: len(kept)] = kept
    return len(kept)


@speaks_as(threshold="thresh")
def nms_gpu(boxes: Tensor, keep: Tensor, thresh: float) -> int:
    return _list_kept(suppress_in_order(boxes, thresh, is_turned=True), keep)


@speaks_as(threshold="thresh")
def nms_normal_gpu(boxes: Tensor, keep: Tensor, thresh: float) -> int:
    return _list_kept(suppress_in_order(boxes, thresh, is_turned=False), keep)
