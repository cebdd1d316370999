"""Unique, coalesce and voxelize beside their peers."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array

import pointkit
from conda_peers import conda_peer
from detectors import SECOND
from harness import Call, Race, Row, sweeps
from pointkit.compat.mmcv import voxelization

tensor = torch.from_numpy

PILLARS = [0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1], 32, 40_000


def all_equal(ours: Any, theirs: Any) -> None:
    for one, other in zip(ours, theirs, strict=False):
        assert_array_equal(one, np.asarray(other))


def all_close(ours: Any, theirs: Any) -> None:
    for one, other in zip(ours, theirs, strict=False):
        assert_allclose(one, np.asarray(other), atol=1e-4)


def unique() -> Race:
    x = np.random.default_rng(0).integers(0, 2**40, 2_000_000)
    peers: dict[str, Call] = {
        "torch": partial(torch.unique, tensor(x), return_inverse=True, return_counts=True),
        "NumPy": partial(np.unique, x, return_inverse=True, return_counts=True),
    }
    return Race(partial(pointkit.unique, x), peers, all_equal)


def entries(count: int, extents: tuple[int, ...], *dense: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    return rng.integers(0, extents, (count, len(extents))), rng.random((count, *dense), np.float32)


def coalesce_matrix() -> Race:
    indices, values = entries(2_000_000, (1000, 1000))
    matrix = coo_array((values, tuple(indices.T.astype(np.int32, order="C"))), (1000, 1000))

    def agree(ours: Any, theirs: Any) -> None:
        all_close(ours, (np.transpose(theirs.tocoo().coords), theirs.data))

    return Race(partial(pointkit.coalesce, indices, values), {"SciPy": matrix.tocsr}, agree)


def coalesce_hybrid() -> Race:
    extents = 4, 41, 200, 176
    indices, values = entries(500_000, extents, 16)
    sparse = torch.sparse_coo_tensor(
        tensor(indices.T.copy()), tensor(values), (*extents, 16), check_invariants=False
    )

    def agree(ours: Any, theirs: Any) -> None:
        all_close(ours, (theirs.indices().T, theirs.values()))

    return Race(partial(pointkit.coalesce, indices, values), {"torch": sparse.coalesce}, agree)


def torch_voxels(points: torch.Tensor, size: float) -> Any:
    """With one key for each cell, which is many times faster than `unique` of rows."""
    cells = (points / size).floor().long() + 2**19
    keys = (cells[:, 0] << 40) | (cells[:, 1] << 20) | cells[:, 2]
    keys, inverse, counts = torch.unique(keys, return_inverse=True, return_counts=True)
    sums = points.new_zeros(len(keys), 3).index_add_(0, inverse, points)
    return sums / counts[:, None], inverse, counts


def voxelize() -> Race:
    points = sweeps()[0]
    peer = partial(torch_voxels, tensor(points), 0.1)
    return Race(lambda: pointkit.voxelize(points, 0.1)[1:], {"torch": peer}, all_close)


def hard_voxelize(size: list[float], bounds: list[float], max_points: int, max_voxels: int) -> Race:
    from cumm import tensorview
    from spconv.utils import Point2VoxelCPU3d

    points = np.insert(sweeps()[0], 3, 0.5, axis=1)
    generator = Point2VoxelCPU3d(size, bounds, 4, max_voxels, max_points)
    given = tensorview.from_numpy(points)
    # Its results are views of memory that it reuses, so a caller must copy them.
    peers: dict[str, Call] = {
        "spconv": lambda: [t.numpy() for t in generator.point_to_voxel(given)]
    }

    def agree(ours: Any, theirs: Any) -> None:
        all_equal((ours.voxels, ours.coords[:, ::-1], ours.num_points), theirs)

    ours = partial(
        pointkit.hard_voxelize, points, size, bounds, max_points, max_voxels, index_dtype=np.int32
    )
    return Race(ours, peers, agree)


def dynamic_voxelization() -> Race:
    arguments = np.insert(sweeps()[0], 3, 0.5, axis=1), *SECOND[:2], -1, -1
    ours = partial(voxelization, tensor(arguments[0]), *arguments[1:])
    peers = conda_peer("mmcv", "mmcv.ops.voxelization", *arguments)
    return Race(ours, peers, lambda mine, theirs: assert_array_equal(mine, np.asarray(theirs)))


ROWS = [
    Row("unique", "2 M int64 below 2^40", 2, unique),
    Row("coalesce", "2 M entries in 1,000 x 1,000", 5, coalesce_matrix),
    Row("coalesce", "500,000 entries in (4, 41, 200, 176), 16 values", 5, coalesce_hybrid),
    Row("voxelize", "KITTI, 0.1 m, mean", 2.5, voxelize),
    Row("hard_voxelize", "KITTI, SECOND's voxels", 2, partial(hard_voxelize, *SECOND)),
    Row("hard_voxelize", "KITTI, PointPillars' pillars", 2, partial(hard_voxelize, *PILLARS)),
    Row("voxel_cells", "KITTI, as mmcv's dynamic voxelization", 2, dynamic_voxelization),
]
