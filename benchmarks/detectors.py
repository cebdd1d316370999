"""What a LiDAR detector works on, for the benchmarks of both devices. It imports no peer."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

import pointkit
from harness import sweeps

SECOND = [0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], 5, 16_000
GRID = [41, 1600, 1408]
# Channels in and out; and for a strided layer its kernel, stride and padding.
BACKBONE: list[tuple[int, int, tuple[Any, ...]]] = [
    (4, 16, ()), (16, 16, ()),
    (16, 32, (3, 2, 1)), (32, 32, ()), (32, 32, ()),
    (32, 64, (3, 2, 1)), (64, 64, ()), (64, 64, ()),
    (64, 64, (3, 2, (0, 1, 1))), (64, 64, ()), (64, 64, ()),
    (64, 128, ((3, 1, 1), (2, 1, 1), 0)),
]  # fmt: skip


@cache
def voxels() -> tuple[Tensor, Tensor]:
    points = torch.tensor(np.insert(sweeps()[0], 3, 0.5, axis=1))
    found = pointkit.hard_voxelize(points, *SECOND[:3], 40_000, index_dtype=torch.int32)
    sites = torch.nn.functional.pad(found.coords.flip(1), (1, 0))
    return found.voxels.sum(1) / found.num_points[:, None], sites


def backbone(library: Any) -> Any:
    torch.manual_seed(0)
    layers, stage = [], 0
    for channels_in, channels_out, window in BACKBONE:
        stage += bool(window)
        layers.append(
            library.SparseConv3d(channels_in, channels_out, *window, bias=False)
            if window
            else library.SubMConv3d(channels_in, channels_out, 3, bias=False, indice_key=f"{stage}")
        )
    return library.SparseSequential(*layers)


def proposals(count: int, seed: int = 0, objects: int = 60) -> Any:
    """Noisy cars, around objects of which 60 share 70 x 80 m."""
    layout, rng, scale = np.random.default_rng(0), np.random.default_rng(seed + 1), objects / 60
    low, high = [0, -40, -1, 3.9, 1.6, 1.5, -np.pi], [70 * scale, 40, -1, 3.9, 1.6, 1.5, np.pi]
    cars = layout.uniform(low, high, (objects, 7))[np.arange(count) % objects]
    return rng.normal(cars, [0.5, 0.5, 0, 0.2, 0.1, 0, 0.15]).astype(np.float32)


def scores_of(boxes: Any) -> Any:
    return np.random.default_rng(0).permutation(len(boxes)).astype(np.float32)
