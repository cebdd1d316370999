"""What mmcv's and OpenPCDet's box operators share."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import pointkit


def suppress_in_order(boxes: Tensor, threshold: float, *, is_turned: bool) -> Tensor:
    """NMS from above, of boxes (N, 7) that are sorted already."""
    if not is_turned:
        boxes = torch.nn.functional.pad(boxes[:, :-1], (0, 1))
    kept: Tensor = pointkit.nms(boxes.detach(), boxes.new_zeros(len(boxes)), threshold, bev=True)
    return kept


def pool_cells(
    boxes: Tensor,
    points: Tensor,
    features: Tensor,
    size: int | Sequence[int],
    slots: int,
    is_max: bool,
) -> Tensor:
    """The originals keep a cell's count in the first of its `slots`."""
    reduce: Any = "max" if is_max else "mean"
    pooled: Tensor = pointkit.roi_pool(
        boxes.detach(), points.detach(), features, size, reduce=reduce, max_points=slots - 1
    )
    return pooled


def pool_points(
    boxes: Tensor, points: Tensor, features: Tensor, pooled: Tensor, is_empty: Tensor
) -> None:
    """Fills `pooled` (B, M, k, 3 + C) with each box's first k points, repeating fewer in turn."""
    k = pooled.shape[2]
    idx, counts = pointkit.box_query(boxes.detach(), points.detach(), k)
    turns = torch.arange(k, device=idx.device) % counts.clamp(min=1)[..., None]
    rows = torch.cat([points, features], -1).detach()
    pooled.copy_(pointkit.group_points(rows, idx.gather(-1, turns)))
    is_empty.copy_(counts == 0)
