"""In place of PoinTr's `chamfer`."""

import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared.checks import check_batches
from pointkit.compat._shared.errors import speaks_as

__all__ = ["backward", "forward"]


@speaks_as("chamfer.forward", x="xyz1", y="xyz2")
def forward(xyz1: Tensor, xyz2: Tensor) -> list[Tensor]:
    check_batches("chamfer.forward", xyz1=xyz1, xyz2=xyz2)
    return list(pointkit.chamfer_distance(xyz1.detach(), xyz2.detach(), index_dtype=torch.int32))


@speaks_as("chamfer.backward", x="xyz1", y="xyz2")
def backward(
    xyz1: Tensor, xyz2: Tensor, idx1: Tensor, idx2: Tensor, grad_dist1: Tensor, grad_dist2: Tensor
) -> list[Tensor]:
    return list(pointkit.chamfer_distance_grad(xyz1, xyz2, idx1, idx2, grad_dist1, grad_dist2))
