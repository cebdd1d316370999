"""Shapes off the beaten track, where no operator may be slower than its peer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import neighbourhoods
import pointkit
import rows
from harness import Race, Row, on_one_thread, sphere, sweeps
from rows import generator

tensor = torch.from_numpy


def channels_last_pooling(size: tuple[int, int, int]) -> Race:
    x = torch.randn(4, 64, 16, 28, 28).to(memory_format=torch.channels_last_3d)
    window = [whole // part for whole, part in zip(x.shape[2:], size, strict=True)]
    peer = partial(torch.nn.functional.max_pool3d, x, window, return_indices=True)
    return Race(
        partial(on_one_thread, pointkit.adaptive_max_pool3d, x, size),
        {"torch's `max_pool3d`": partial(on_one_thread, peer)},
        lambda ours, theirs: torch.testing.assert_close(tuple(ours), theirs),
    )


def tiny_clouds() -> Race:
    x, y = tensor(sphere(generator(), 2, 5000, 16))

    def cdist() -> Any:
        table = torch.cdist(x, y)
        return table.min(2).values.square(), table.min(1).values.square()

    return Race(
        lambda: pointkit.chamfer_distance(x, y)[:2], {"torch.cdist": cdist}, rows.agree_to_rounding
    )


def row(operator: str, work: str, race: Callable[..., Race], *arguments: Any) -> Row:
    return Row(operator, work, 1, partial(race, *arguments))


GROUPS = [(1, 16), (3, 16), (67, 16), (64, 1), (3, 1), (16, 128)]
PRIME = (2, 32, 31, 53, 59), (7, 13, 17)

ROWS = [
    *(
        row(name, f"C {channels}, S {slots}", race, channels, slots, 20_000)
        for name, race in (
            ("stack_group_points", rows.grouping),
            ("stack_group_points_grad", rows.grouping_grad),
        )
        for channels, slots in GROUPS
    ),
    row("adaptive_max_pool3d", "{} to {}".format(*PRIME), rows.pooling, *PRIME),
    row("adaptive_max_pool3d", "the same in float64", rows.pooling, *PRIME, np.float64),
    row("adaptive_max_pool3d_grad", "the same in float32", rows.pooling_grad, *PRIME),
    row(
        "adaptive_max_pool3d",
        "channels last, (4, 64, 16, 28, 28) halved, one thread",
        channels_last_pooling,
        (8, 14, 14),
    ),
    row("adaptive_max_pool3d", "the same to (1, 1, 1)", channels_last_pooling, (1, 1, 1)),
    row(
        "chamfer_distance",
        "KITTI in float64",
        lambda: rows.chamfer(*(s[None].astype(float) for s in sweeps())),
    ),
    row("chamfer_distance", "5,000 clouds of 16", tiny_clouds),
    row("chamfer_distance", "one cloud of 2 M", rows.chamfer_on_spheres, 1, 2_000_000),
    row(
        "knn", "a quarter of KITTI, k 128", lambda: neighbourhoods.knn(sweeps()[0][::4].copy(), 128)
    ),
]
