"""In place of OpenPCDet's operators on points in boxes, which widen a box by a margin."""

from collections.abc import Sequence
from types import SimpleNamespace

from torch import Tensor

import pointkit
from pointkit.compat._shared import boxes as _boxes
from pointkit.compat._shared.errors import speaks_as

_MARGIN = 1e-5
_MARGIN_ON_CPU = 1e-2


def _widened(boxes: Tensor, margin: float) -> Tensor:
    wide = _boxes.with_rounded_height(boxes)
    wide[..., 3:5] += 2 * margin
    return wide


@speaks_as()
def points_in_boxes_gpu(boxes: Tensor, points: Tensor, idx: Tensor) -> None:
    idx.copy_(pointkit.points_in_boxes(points.detach(), _widened(boxes, _MARGIN)))


@speaks_as()
def points_in_boxes_cpu(boxes: Tensor, points: Tensor, mask: Tensor) -> None:
    wide = _widened(boxes, _MARGIN_ON_CPU)
    mask.copy_(pointkit.points_in_boxes(points.detach(), wide, all_boxes=True).T)


@speaks_as(
    "RoIAwarePool3d", boxes="rois", points="pts", features="pts_feature", output_size="out_size"
)
def _pool_cells(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: int | Sequence[int],
    max_pts_each_voxel: int,
    pool_method: str,
) -> Tensor:
    return _boxes.pool_cells(
        rois, pts, pts_feature, out_size, max_pts_each_voxel, pool_method == "max", _MARGIN
    )


@speaks_as("RoIPointPool3d", boxes="boxes3d", features="point_features")
def _pool_points(
    points: Tensor, boxes3d: Tensor, features: Tensor, pooled: Tensor, is_empty: Tensor
) -> None:
    _boxes.pool_points(_widened(boxes3d, _MARGIN), points, features, pooled, is_empty)


roiaware_pool3d_cuda = SimpleNamespace(
    points_in_boxes_cpu=points_in_boxes_cpu, points_in_boxes_gpu=points_in_boxes_gpu
)
# Replaced above the extension, whose two passes hand each other tables that only their method has.
roiaware_pool3d_utils = SimpleNamespace(RoIAwarePool3dFunction=SimpleNamespace(apply=_pool_cells))
roipoint_pool3d_cuda = SimpleNamespace(forward=_pool_points)
