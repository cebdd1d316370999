"""mmcv calls a positive angle clockwise, since y points down in an image. It is pointkit's too."""

import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared import boxes as _boxes
from pointkit.compat._shared.errors import speaks_as
from pointkit.compat.mmcv._boxes import centred, points_in_boxes_all, points_in_boxes_part


def _from_corners(boxes: Tensor, offset: int) -> Tensor:
    low, high = boxes.detach().double().unflatten(1, (2, 2)).unbind(1)
    return torch.nn.functional.pad(torch.cat([(low + high) / 2, high - low + offset], 1), (0, 1))


def _share(a: Tensor, b: Tensor, over_first: int, paired: bool) -> Tensor:
    """The IoU, or the overlap over the area of `a`."""
    if not over_first:
        return _boxes.measured(pointkit.box_iou, a, b, paired=paired)
    overlap = _boxes.measured(pointkit.box_overlap, a, b, paired=paired)
    areas = a[:, 2] * a[:, 3]
    return overlap.where(overlap == 0, overlap / (areas if paired else areas[:, None]))


@speaks_as(a="bboxes1", b="bboxes2")
def box_iou_rotated(
    boxes1: Tensor, boxes2: Tensor, ious: Tensor, mode_flag: int, aligned: bool
) -> None:
    found = _share(boxes1.detach()[:, :5], boxes2.detach()[:, :5], mode_flag, bool(aligned))
    ious.copy_(found.view_as(ious))


@speaks_as(a="bboxes1", b="bboxes2")
def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, ious: Tensor, mode: int, aligned: bool, offset: int
) -> None:
    a, b = (_from_corners(given, offset) for given in (bboxes1, bboxes2))
    ious.copy_(_share(a, b, mode, bool(aligned)))


@speaks_as(threshold="iou_threshold")
def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    kept: Tensor = pointkit.nms(_from_corners(boxes, offset), scores.detach(), iou_threshold)
    return kept


@speaks_as(boxes="dets", threshold="iou_threshold")
def nms_rotated(
    dets: Tensor,
    scores: Tensor,
    order: Tensor,
    dets_sorted: Tensor,
    labels: Tensor,
    iou_threshold: float,
    multi_label: int,
) -> Tensor:
    """mmcv's kernels never read the labels, and its tests expect that."""
    kept: Tensor = pointkit.nms(dets.detach()[:, :5], scores.detach(), float(iou_threshold))
    return kept


@speaks_as("boxes_overlap_bev", a="boxes_a", b="boxes_b")
def iou3d_boxes_overlap_bev_forward(boxes_a: Tensor, boxes_b: Tensor, ans_overlap: Tensor) -> None:
    ans_overlap.copy_(_boxes.measured(pointkit.box_overlap, boxes_a, boxes_b, bev=True))


def _list_kept(kept: Tensor, keep: Tensor, num_out: Tensor) -> None:
    keep[: len(kept)] = kept
    num_out.fill_(len(kept))


@speaks_as("nms3d", threshold="iou_threshold")
def iou3d_nms3d_forward(
    boxes: Tensor, keep: Tensor, num_out: Tensor, nms_overlap_thresh: float
) -> None:
    _list_kept(_boxes.suppress_in_order(boxes, nms_overlap_thresh, is_turned=True), keep, num_out)


@speaks_as("nms3d_normal", threshold="iou_threshold")
def iou3d_nms3d_normal_forward(
    boxes: Tensor, keep: Tensor, num_out: Tensor, nms_overlap_thresh: float
) -> None:
    _list_kept(_boxes.suppress_in_order(boxes, nms_overlap_thresh, is_turned=False), keep, num_out)


def points_in_boxes_part_forward(boxes: Tensor, pts: Tensor, box_idx_of_points: Tensor) -> None:
    box_idx_of_points.copy_(points_in_boxes_part(pts, boxes))


def points_in_boxes_all_forward(boxes: Tensor, pts: Tensor, box_idx_of_points: Tensor) -> None:
    box_idx_of_points.copy_(points_in_boxes_all(pts, boxes))


@speaks_as("points_in_boxes_cpu")
def points_in_boxes_cpu_forward(boxes: Tensor, pts: Tensor, pts_indices: Tensor) -> None:
    pts_indices.copy_(pointkit.points_in_boxes(pts.detach(), centred(boxes), all_boxes=True).T)


@speaks_as("RoIPointPool3d", boxes="boxes3d", features="point_features")
def roipoint_pool3d_forward(
    xyz: Tensor,
    boxes3d: Tensor,
    pts_feature: Tensor,
    pooled_features: Tensor,
    pooled_empty_flag: Tensor,
) -> None:
    _boxes.pool_points(centred(boxes3d), xyz, pts_feature, pooled_features, pooled_empty_flag)


def diff_iou_rotated_sort_vertices_forward(
    vertices: Tensor, mask: Tensor, num_valid: Tensor
) -> Tensor:
    """For losses that clip in mmcv's Python: the valid ones of 24 centred vertices by angle, then
    the first again, then up to nine a spare crossing, which lies at 0 and so adds no area.
    """
    angles, order = (
        vertices[..., 1].atan2(vertices[..., 0]).where(mask, torch.inf).sort(stable=True)
    )
    is_new = angles.isfinite() & (angles.diff(prepend=angles[..., :1] - 1) > 0)
    order = order.gather(-1, (~is_new).int().argsort(stable=True))[..., :9]
    count = is_new.sum(-1, keepdim=True).clamp(max=8)
    slots = torch.arange(9, device=order.device)
    spare = 8 + mask[..., 8:].int().argmin(-1, keepdim=True)
    closed = order.where(slots < count, order[..., :1])
    return closed.where((slots <= count) & (count >= 3), spare).int()
