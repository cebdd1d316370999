from typing import Any

import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared import pointnet2 as _pointnet2
from pointkit.compat._shared.errors import speaks_as
from pointkit.compat.mmcv import _grouping, _search


def ball_query_forward(
    new_xyz: Tensor,
    xyz: Tensor,
    idx: Tensor,
    b: int,
    n: int,
    m: int,
    min_radius: float,
    max_radius: float,
    nsample: int,
) -> None:
    idx.copy_(_search.ball_query(min_radius, max_radius, nsample, xyz, new_xyz))


def stack_ball_query_forward(
    new_xyz: Tensor,
    new_xyz_batch_cnt: Tensor,
    xyz: Tensor,
    xyz_batch_cnt: Tensor,
    idx: Tensor,
    max_radius: float,
    nsample: int,
) -> None:
    counts = xyz_batch_cnt, new_xyz_batch_cnt
    idx.copy_(_search.ball_query(0, max_radius, nsample, xyz, new_xyz, *counts))


@speaks_as("knn", query="center_xyz", points="xyz")
def knn_forward(xyz: Tensor, new_xyz: Tensor, idx: Tensor, dist2: Tensor, **_: int) -> None:
    _pointnet2.fill_nearest(new_xyz, xyz, dist2, idx)


@speaks_as("three_nn", query="target", points="source")
def three_nn_forward(unknown: Tensor, known: Tensor, dist2: Tensor, idx: Tensor, **_: int) -> None:
    _pointnet2.fill_nearest(unknown, known, dist2, idx)


def furthest_point_sampling_forward(points: Tensor, temp: Tensor, idx: Tensor, **_: int) -> None:
    idx.copy_(_search.furthest_point_sample(points, idx.shape[1]))


def furthest_point_sampling_with_dist_forward(
    table: Tensor, temp: Tensor, idx: Tensor, **_: int
) -> None:
    idx.copy_(_search.furthest_point_sample_with_dist(table, idx.shape[1]))


def gather_points_forward(points: Tensor, idx: Tensor, out: Tensor, **_: int) -> None:
    out.copy_(_grouping.gather_points(points, idx))


def gather_points_backward(grad_out: Tensor, idx: Tensor, grad: Tensor, **_: int) -> None:
    grad += pointkit.gather_points_grad(grad_out, idx, grad.shape[2], channels_first=True)


def group_points_forward(points: Tensor, idx: Tensor, out: Tensor, **_: int) -> None:
    out.copy_(_grouping.grouping_operation(points, idx))


def group_points_backward(grad_out: Tensor, idx: Tensor, grad: Tensor, **_: int) -> None:
    grad += pointkit.group_points_grad(grad_out, idx, grad.shape[2], channels_first=True)


def stack_group_points_forward(
    features: Tensor,
    features_batch_cnt: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    out: Tensor,
    **_: int,
) -> None:
    out.copy_(_grouping.grouping_operation(features, idx, features_batch_cnt, idx_batch_cnt))


def stack_group_points_backward(
    grad_out: Tensor,
    idx: Tensor,
    idx_batch_cnt: Tensor,
    features_batch_cnt: Tensor,
    grad: Tensor,
    **_: int,
) -> None:
    _pointnet2.add_stacked_grad(grad_out, features_batch_cnt, idx, idx_batch_cnt, grad)


def three_interpolate_forward(
    points: Tensor, idx: Tensor, weight: Tensor, out: Tensor, **_: int
) -> None:
    out.copy_(_grouping.three_interpolate(points, idx, weight))


def three_interpolate_backward(
    grad_out: Tensor, idx: Tensor, weight: Tensor, grad: Tensor, **_: int
) -> None:
    _pointnet2.add_interpolation_grad(grad_out, idx, weight, grad)


def chamfer_distance_forward(xyz1: Tensor, xyz2: Tensor, *outputs: Tensor) -> None:
    for output, result in zip(outputs, _search.chamfer_distance(xyz1, xyz2), strict=True):
        output.copy_(result)


def chamfer_distance_backward(
    xyz1: Tensor,
    xyz2: Tensor,
    idx1: Tensor,
    idx2: Tensor,
    grad_dist1: Tensor,
    grad_dist2: Tensor,
    grad_xyz1: Tensor,
    grad_xyz2: Tensor,
) -> None:
    wide = torch.promote_types(xyz1.dtype, torch.float32)
    found: Any = pointkit.chamfer_distance_grad(
        xyz1.to(wide), xyz2.to(wide), idx1, idx2, grad_dist1.to(wide), grad_dist2.to(wide)
    )
    grad_xyz1 += found[0]
    grad_xyz2 += found[1]
