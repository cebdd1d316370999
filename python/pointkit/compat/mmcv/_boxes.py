"""mmcv's boxes for points stand on their z, and their upright faces are outside."""

from collections.abc import Sequence

import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared import boxes as _boxes
from pointkit.compat._shared.checks import check_batches
from pointkit.compat._shared.errors import speaks_as

_SIDE_MARGIN = -(2.0**-40)


def _about_the_centre(boxes: Tensor) -> Tensor:
    if boxes.shape[-1:] != (7,):
        raise ValueError(f"boxes: boxes must have 7 columns, but has shape {tuple(boxes.shape)}")
    moved = boxes.detach().clone()
    moved[..., 2] += moved[..., 5] / 2
    return moved


def centred(boxes: Tensor) -> Tensor:
    ours = _boxes.with_rounded_height(_about_the_centre(boxes))
    ours[..., 3:5] *= 1 - torch.finfo(torch.float64).eps
    return ours


@speaks_as()
def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    check_batches("points_in_boxes_part", points=points, boxes=boxes)
    idx: Tensor = pointkit.points_in_boxes(points.detach(), centred(boxes), index_dtype=torch.int32)
    return idx


@speaks_as()
def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    check_batches("points_in_boxes_all", points=points, boxes=boxes)
    mask: Tensor = pointkit.points_in_boxes(points.detach(), centred(boxes), all_boxes=True)
    return mask.int()


@speaks_as(
    "RoIAwarePool3d", boxes="rois", points="pts", features="pts_feature", output_size="out_size"
)
def pool_rois(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: int | Sequence[int],
    max_pts_per_voxel: int,
    mode: int,
) -> Tensor:
    return _boxes.pool_cells(
        _about_the_centre(rois),
        pts,
        pts_feature,
        out_size,
        max_pts_per_voxel,
        mode == 0,
        _SIDE_MARGIN,
    )


@speaks_as(a="box1", b="box2")
def diff_iou_rotated_2d(box1: Tensor, box2: Tensor) -> Tensor:
    iou: Tensor = pointkit.box_iou(box1, box2, paired=True)
    return iou


@speaks_as(a="box3d1", b="box3d2")
def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """Here alone z is the centre's. Further columns, such as a velocity, are ignored."""
    iou: Tensor = pointkit.box_iou(box3d1[..., :7], box3d2[..., :7], paired=True)
    return iou
