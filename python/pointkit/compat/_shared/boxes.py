"""What mmcv's and OpenPCDet's box operators share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import pointkit


def measured(measure: Callable[..., Any], a: Tensor, b: Tensor, **options: bool) -> Tensor:
    """The originals find no overlap with a box that is not finite, and assigners rely on that."""
    found: Tensor = measure(a.detach(), b.detach(), **options)
    return found.nan_to_num_(0.0, torch.inf)


def with_rounded_height(boxes: Tensor) -> Tensor:
    """In float64, and holding each point whose height above the centre rounds into the box.

    The originals compare that height in float32, which lets in a point that lies on the floor.
    """
    wide, height = boxes.detach().to(torch.float64, copy=True), boxes.detach()[..., 5].float()
    halfway = (height.double() + height.nextafter(2 * height)) / 2
    wide[..., 5] = halfway.where(halfway.float() == height, halfway.nextafter(height.double()))
    return wide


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
    side_margin: float,
) -> Tensor:
    """The originals keep a cell's count in the first of its `slots`."""
    # Round numbers need no rounding, and only they can put a point exactly on a wall.
    boxes = boxes.detach()
    is_on_a_grid = (boxes[..., 2:6:3] * 1024 % 1 == 0).all(-1, keepdim=True)
    reduce: Any = "max" if is_max else "mean"
    pooled: Tensor = pointkit.roi_pool(
        boxes.where(is_on_a_grid, with_rounded_height(boxes)),
        points.detach(),
        features,
        size,
        reduce=reduce,
        max_points=slots - 1,
        margin=(side_margin, side_margin, 0),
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
