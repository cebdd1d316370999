"""PointNet++'s layers, with the attributes that checkpoints name."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pointkit.compat.pointnet2_ops import _utils


def build_shared_mlp(mlp_spec: Sequence[int], bn: bool = True) -> nn.Sequential:
    """A convolution of one cell, a normalization and a ReLU for each step between those widths."""
    mlp = nn.Sequential()
    for before, after in pairwise(mlp_spec):
        mlp.append(nn.Conv2d(before, after, 1, bias=not bn))
        if bn:
            mlp.append(nn.BatchNorm2d(after))
        mlp.append(nn.ReLU(inplace=True))
    return mlp


class PointnetSAModuleMSG(nn.Module):
    """Set abstraction at several scales. Without `npoint`, all points are one group."""

    def __init__(
        self,
        npoint: int | None,
        radii: Sequence[Any],
        nsamples: Sequence[Any],
        mlps: Sequence[Sequence[int]],
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__()
        if not len(radii) == len(nsamples) == len(mlps):
            raise ValueError(f"{type(self).__name__}: radii, nsamples and mlps differ in length")
        self.npoint = npoint
        self.groupers = nn.ModuleList(
            _utils.GroupAll(use_xyz) if npoint is None else _utils.QueryAndGroup(*ball, use_xyz)
            for ball in zip(radii, nsamples, strict=True)
        )
        self.mlps = nn.ModuleList(
            build_shared_mlp([first + 3 * use_xyz, *rest], bn) for first, *rest in mlps
        )

    def forward(self, xyz: Tensor, features: Tensor | None) -> tuple[Tensor | None, Tensor]:
        centres = None
        if self.npoint is not None:
            picks = _utils.furthest_point_sample(xyz, self.npoint)
            centres = _utils.gather_operation(xyz.mT, picks).mT.contiguous()
        scales = zip(self.groupers, self.mlps, strict=True)
        pooled = [mlp(group(xyz, centres, features)).max(3).values for group, mlp in scales]
        return centres, torch.cat(pooled, 1)


class PointnetSAModule(PointnetSAModuleMSG):
    """The same at one scale."""

    def __init__(
        self,
        mlp: Sequence[int],
        npoint: int | None = None,
        radius: float | None = None,
        nsample: int | None = None,
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__(npoint, [radius], [nsample], [mlp], bn, use_xyz)


class PointnetFPModule(nn.Module):
    """Feature propagation from the three nearest known points, or without those from one row."""

    def __init__(self, mlp: Sequence[int], bn: bool = True) -> None:
        super().__init__()
        self.mlp = build_shared_mlp(mlp, bn)

    def forward(
        self,
        unknown: Tensor,
        known: Tensor | None,
        unknow_feats: Tensor | None,
        known_feats: Tensor,
    ) -> Tensor:
        if known is None:
            features = known_feats.expand(-1, -1, unknown.shape[1])
        else:
            dist, idx = _utils.three_nn(unknown, known)
            weights = nn.functional.normalize(1 / (dist + 1e-8), p=1, dim=2)
            features = _utils.three_interpolate(known_feats, idx, weights)
        if unknow_feats is not None:
            features = torch.cat([features, unknow_feats], 1)
        mixed: Tensor = self.mlp(features[..., None])
        return mixed[..., 0]
