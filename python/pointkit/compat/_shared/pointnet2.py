"""What several libraries took from PointNet++: int32 indices, with no -1 for a spare slot."""

from typing import Any

import torch
from torch import Tensor

import pointkit


def repeat_first(idx: Tensor) -> Tensor:
    """A short ball repeats its first hit. An empty one stays -1."""
    return torch.where(idx < 0, idx[..., :1], idx)


def sample(points: Tensor, k: Any, counts: Tensor | None = None) -> Tensor:
    """Once only copies are left, every distance is 0, and the originals' maximum is row 0."""
    idx: Tensor = pointkit.farthest_point_sample(
        points.detach(), k, counts=counts, distinct=True, index_dtype=torch.int32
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


def ball(query: Tensor, points: Tensor, radius: float, k: int, **options: Any) -> Tensor:
    """With -1 in spare slots."""
    idx: Tensor = pointkit.ball_query(
        query.detach(), points.detach(), radius, k, index_dtype=torch.int32, **options
    ).idx
    return idx


def marking_empty(idx: Tensor) -> Tensor:
    """A short ball repeats its first hit. An empty one is -1 and then zeros."""
    return torch.cat([idx[:, :1], repeat_first(idx)[:, 1:].clamp(min=0)], dim=1)


def fill_nearest(query: Tensor, points: Tensor, dist: Tensor, idx: Tensor, **counts: Any) -> None:
    """With squared distances."""
    found = pointkit.knn(
        query.detach(), points.detach(), idx.shape[-1], index_dtype=torch.int32, **counts
    )
    dist.copy_(found.dist)
    idx.copy_(found.idx.clamp(min=0))


def add_interpolation_grad(
    grad: Tensor, idx: Tensor, weights: Tensor, grad_features: Tensor
) -> None:
    """Channels come first where `idx` has a batch axis. The features' values do not matter here."""
    grad_features += pointkit.weighted_gather_grad(
        grad_features,
        idx,
        weights.detach(),
        grad.to(grad_features.dtype),
        channels_first=idx.ndim == 3,
    ).grad_features


def add_stacked_grad(
    grad: Tensor, feature_counts: Tensor, idx: Tensor, counts: Tensor, grad_features: Tensor
) -> None:
    grad_features += pointkit.stack_group_points_grad(
        grad, feature_counts, idx, counts, len(grad_features), check_indices=False
    )


class GroupAll(torch.nn.Module):
    def __init__(self, use_xyz: bool = True) -> None:
        super().__init__()
        self.use_xyz = use_xyz

    def forward(
        self, xyz: Tensor, new_xyz: Tensor | None, features: Tensor | None = None
    ) -> Tensor:
        return joined("GroupAll", xyz, features, self.use_xyz or features is None)[:, :, None]


def joined(name: str, xyz: Tensor, features: Tensor | None, use_xyz: bool) -> Tensor:
    if features is None:
        if not use_xyz:
            raise ValueError(f"{name}: without features, use_xyz must be True")
        return xyz.mT
    if features.ndim != 3 or features.shape[::2] != xyz.shape[:2]:
        raise ValueError(
            f"{name}: points (B, N, 3) need features (B, C, N), but they have shapes "
            f"{tuple(xyz.shape)} and {tuple(features.shape)}"
        )
    return torch.cat([xyz.mT, features], dim=1) if use_xyz else features
