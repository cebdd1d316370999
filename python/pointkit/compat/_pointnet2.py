"""What mmcv and OpenPCDet both took from PointNet++: int32 indices, with no -1 for a spare slot."""

from typing import Any

import torch
from torch import Tensor

import pointkit


def repeat_first(idx: Tensor) -> Tensor:
    """A short ball repeats its first hit. An empty one stays -1."""
    return torch.where(idx < 0, idx[..., :1], idx)


def sample(points: Tensor, k: Any, counts: Tensor | None = None) -> Tensor:
    idx: Tensor = pointkit.farthest_point_sample(
        points.detach(), k, counts=counts, index_dtype=torch.int32
    )
    return idx.clamp(min=0)


def three_nearest(query: Tensor, points: Tensor, **counts: Any) -> tuple[Tensor, Tensor]:
    dist, idx = pointkit.knn(query.detach(), points.detach(), 3, index_dtype=torch.int32, **counts)
    return dist.sqrt().to(query.dtype), idx.clamp(min=0)


def group_stacked(features: Tensor, feature_counts: Tensor, idx: Tensor, counts: Tensor) -> Tensor:
    """An index outside its sample gathers zeros."""
    grouped: Tensor = pointkit.stack_group_points(
        features, feature_counts, idx, counts, check_indices=False
    )
    return grouped
