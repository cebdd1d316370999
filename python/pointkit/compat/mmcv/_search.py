import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared.checks import check_batches
from pointkit.compat._shared.errors import speaks_as
from pointkit.compat._shared.pointnet2 import (
    ball,
    marking_empty,
    repeat_first,
    sample,
    three_nearest,
)


@speaks_as(x="xyz1", y="xyz2")
def chamfer_distance(xyz1: Tensor, xyz2: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """(B, N, D) and (B, M, D) give squared distances both ways, and then indices both ways."""
    dist1, dist2, idx1, idx2 = pointkit.chamfer_distance(xyz1, xyz2, index_dtype=torch.int32)
    return dist1.to(xyz1.dtype), dist2.to(xyz2.dtype), idx1.clamp(min=0), idx2.clamp(min=0)


@speaks_as(
    query="center_xyz",
    points="xyz",
    radius="max_radius",
    k="sample_num",
    query_counts="center_xyz_batch_cnt",
    point_counts="xyz_batch_cnt",
)
def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Tensor,
    center_xyz: Tensor,
    xyz_batch_cnt: Tensor | None = None,
    center_xyz_batch_cnt: Tensor | None = None,
) -> Tensor:
    """The first hits by index, filled up with the first: (B, P, sample_num), or (M, sample_num).

    An empty ball is all 0. With counts it starts with -1, and `min_radius` is ignored.
    """
    if not min_radius < max_radius:
        raise ValueError(
            f"ball_query: min_radius must be below max_radius, but they are {min_radius} and "
            f"{max_radius}"
        )
    if xyz_batch_cnt is None or center_xyz_batch_cnt is None:
        check_batches(
            "ball_query", ", unless both counts are given", xyz=xyz, center_xyz=center_xyz
        )
        idx = ball(
            center_xyz, xyz, max_radius, sample_num, min_radius=min_radius, keeps_centre=True
        )
        return repeat_first(idx).clamp(min=0)
    counts = {"query_counts": center_xyz_batch_cnt, "point_counts": xyz_batch_cnt}
    return marking_empty(ball(center_xyz, xyz, max_radius, sample_num, **counts))


@speaks_as(query="center_xyz", points="xyz")
def knn(k: int, xyz: Tensor, center_xyz: Tensor | None = None, transposed: bool = False) -> Tensor:
    """Indices (B, k, P), nearest first. Clouds are (B, N, 3), or if `transposed` (B, 3, N)."""
    check_batches("knn", xyz=xyz)
    query, points = (xyz if center_xyz is None else center_xyz).detach(), xyz.detach()
    if transposed:
        query, points = query.mT, points.mT
    idx: Tensor = pointkit.knn(query, points, k, index_dtype=torch.int32).idx
    return idx.clamp(min=0).mT.contiguous()


@speaks_as(query="target", points="source")
def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    """Distances, not squared, and indices into `source`, both (B, N, 3)."""
    check_batches("three_nn", target=target)
    return three_nearest(target, source)


@speaks_as(points="points_xyz", k="num_points")
def furthest_point_sample(points_xyz: Tensor, num_points: int) -> Tensor:
    """(B, N, 3) gives (B, num_points)."""
    check_batches("furthest_point_sample", points_xyz=points_xyz)
    return sample(points_xyz, num_points)


@speaks_as(distances="points_dist", k="num_points")
def furthest_point_sample_with_dist(points_dist: Tensor, num_points: int) -> Tensor:
    """The same from a table of distances, (B, N, N)."""
    check_batches("furthest_point_sample_with_dist", points_dist=points_dist)
    table = points_dist if points_dist.is_floating_point() else points_dist.double()
    idx: Tensor = pointkit.sample_by_distances(table, num_points, index_dtype=torch.int32)
    return idx.clamp(min=0)
