from typing import Any

import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared.errors import speaks_as
from pointkit.compat.mmcv._voxels import merge_points, voxelization, without_nan


def dynamic_voxelize_forward(
    points: Tensor, voxel_size: Any, coors_range: Any, coors: Tensor, NDim: int = 3
) -> None:
    cells: Any = voxelization(points, voxel_size, coors_range, -1, -1)
    coors.copy_(cells)


def hard_voxelize_forward(
    points: Tensor,
    voxel_size: Any,
    coors_range: Any,
    voxels: Tensor,
    coors: Tensor,
    num_points_per_voxel: Tensor,
    voxel_num: Tensor,
    max_points: int,
    max_voxels: int,
    NDim: int = 3,
    deterministic: bool = True,
) -> None:
    found = voxelization(points, voxel_size, coors_range, max_points, max_voxels)
    for output, result in zip((voxels, coors, num_points_per_voxel), found, strict=True):
        output[: len(result)] = result
    voxel_num.fill_(len(found[0]))


@speaks_as(
    "dynamic_scatter", indices="coors", values="feats", reduce="reduce_type", index_dtype="coors"
)
def dynamic_point_to_voxel_forward(feats: Tensor, coors: Tensor, reduce_type: str) -> list[Any]:
    merged, voxel_coors, rows = merge_points(feats, coors, reduce_type)
    rows = rows.int()
    return [merged, voxel_coors, rows, pointkit.scatter(torch.ones_like(rows), rows, len(merged))]


def dynamic_point_to_voxel_backward(
    grad_feats: Tensor,
    grad_merged: Tensor,
    feats: Tensor,
    merged: Tensor,
    rows: Tensor,
    counts: Tensor,
    reduce_type: str,
) -> None:
    shares = grad_merged / counts[:, None] if reduce_type == "mean" else grad_merged
    grad_feats.copy_(pointkit.gather_points(shares, rows))
    if reduce_type == "max" and len(merged) > 0:
        values = without_nan(feats.detach(), reduce_type)
        _, winners = pointkit.scatter(values, rows, len(merged), reduce="max", return_winners=True)
        grad_feats.masked_fill_(
            winners[rows] != torch.arange(len(rows), device=rows.device)[:, None], 0
        )
