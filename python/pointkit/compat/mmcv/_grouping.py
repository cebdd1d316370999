import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared import pointnet2 as _pointnet2
from pointkit.compat._shared.errors import speaks_as
from pointkit.compat.mmcv._search import ball_query, knn


@speaks_as(idx="indices")
def grouping_operation(
    features: Tensor,
    indices: Tensor,
    features_batch_cnt: Tensor | None = None,
    indices_batch_cnt: Tensor | None = None,
) -> Tensor:
    """(B, C, N) and (B, P, S) give (B, C, P, S). With counts, (N, C) and (M, S) give (M, C, S)."""
    if features_batch_cnt is not None and indices_batch_cnt is not None:
        return _pointnet2.group_stacked(features, features_batch_cnt, indices, indices_batch_cnt)
    grouped: Tensor = pointkit.group_points(features, indices, channels_first=True)
    return grouped


@speaks_as(idx="indices")
def gather_points(features: Tensor, indices: Tensor) -> Tensor:
    """(B, C, N) and (B, P) give (B, C, P)."""
    gathered: Tensor = pointkit.gather_points(features, indices, channels_first=True)
    return gathered


@speaks_as(idx="indices", weights="weight")
def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    """(B, C, M), (B, N, 3) and (B, N, 3) give (B, C, N). The weights get no gradient."""
    mixed: Tensor = pointkit.weighted_gather(
        features, indices, weight.detach(), channels_first=True
    )
    return mixed


def _redrawn(idx: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's distinct indices, ascending, then random draws from them; and their number."""
    ascending = idx.sort().values
    repeats = ascending.diff(prepend=ascending[..., :1] - 1) == 0
    distinct = ascending.masked_fill(repeats, torch.iinfo(idx.dtype).max).sort().values
    counts = (~repeats).sum(-1, keepdim=True)
    slots = torch.arange(idx.shape[-1], device=idx.device)
    draws = torch.randint(2**62, idx.shape, device=idx.device) % counts
    return distinct.gather(-1, torch.where(slots < counts, slots, draws)), counts[..., 0]


class QueryAndGroup(torch.nn.Module):
    """Groups a ball, or without `max_radius` the nearest points: (B, 3 + C, P, sample_num)."""

    def __init__(
        self,
        max_radius: float | None,
        sample_num: int,
        min_radius: float = 0.0,
        use_xyz: bool = True,
        return_grouped_xyz: bool = False,
        normalize_xyz: bool = False,
        uniform_sample: bool = False,
        return_unique_cnt: bool = False,
        return_grouped_idx: bool = False,
    ) -> None:
        super().__init__()
        if return_unique_cnt and not uniform_sample:
            raise ValueError("QueryAndGroup: return_unique_cnt needs uniform_sample")
        if normalize_xyz and max_radius is None:
            raise ValueError("QueryAndGroup: normalize_xyz needs a max_radius")
        self.max_radius, self.min_radius, self.sample_num = max_radius, min_radius, sample_num
        self.use_xyz, self.normalize_xyz, self.uniform_sample = (
            use_xyz,
            normalize_xyz,
            uniform_sample,
        )
        self.return_grouped_xyz = return_grouped_xyz
        self.return_unique_cnt = return_unique_cnt
        self.return_grouped_idx = return_grouped_idx

    @speaks_as(xyz="points_xyz", k="sample_num")
    def forward(
        self, points_xyz: Tensor, center_xyz: Tensor, features: Tensor | None = None
    ) -> Tensor | tuple[Tensor, ...]:
        if self.max_radius is None:
            idx = knn(self.sample_num, points_xyz, center_xyz).mT.contiguous()
        else:
            idx = ball_query(
                self.min_radius, self.max_radius, self.sample_num, points_xyz, center_xyz
            )
        if self.uniform_sample:
            idx, distinct = _redrawn(idx)

        # Joined before they are grouped, so that the large result is written once.
        grouped = grouping_operation(
            _pointnet2.joined("QueryAndGroup", points_xyz, features, self.use_xyz), idx
        )
        if self.use_xyz:
            offsets = grouped[:, : points_xyz.shape[2]]
            offsets -= center_xyz.mT[..., None]
            if self.normalize_xyz and self.max_radius:
                offsets /= self.max_radius

        extras = []
        if self.return_grouped_xyz:
            extras.append(grouping_operation(points_xyz.mT, idx))
        if self.return_unique_cnt:
            extras.append(distinct.float().cpu())
        if self.return_grouped_idx:
            extras.append(idx)
        return (grouped, *extras) if extras else grouped


class GroupAll(_pointnet2.GroupAll):
    """All points as one group, with their absolute positions: (B, 3 + C, 1, N)."""
