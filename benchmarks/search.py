"""Searches on one thread, beside nanoflann, which napf binds; and sampling by a table."""

from functools import partial
from typing import Any

import napf
import numpy as np
import torch
from numpy.testing import assert_allclose

import pointkit
from harness import Call, Race, Row, on_one_thread, sphere, sweeps

LEAF_SIZES = 10, 16, 32


def chamfer(x: Any, y: Any) -> Race:
    def theirs(leaf_size: int) -> Any:
        searches = [*zip(x, y, strict=True), *zip(y, x, strict=True)]
        return [napf.KDT(p, leaf_size=leaf_size).knn_search(q, 1)[0][:, 0] for q, p in searches]

    def agree(ours: Any, found: Any) -> None:
        for dist, expected in zip([*ours.dist1, *ours.dist2], found, strict=True):
            assert_allclose(dist, expected, rtol=1e-5)

    peers: dict[str, Call] = {f"napf, leaves of {n}": partial(theirs, n) for n in LEAF_SIZES}
    return Race(partial(on_one_thread, pointkit.chamfer_distance, x, y), peers, agree)


def by_distances() -> Race:
    clouds = torch.from_numpy(sphere(np.random.default_rng(0), 4, 4096))
    tables, each = torch.cdist(clouds, clouds), torch.arange(len(clouds))

    def theirs() -> Any:
        picks, nearest = [torch.zeros_like(each)], torch.full(tables.shape[:2], torch.inf)
        while len(picks) < 512:
            nearest = nearest.minimum(tables[each, picks[-1]])
            picks.append(nearest.argmax(1))
        return torch.stack(picks, 1)

    return Race(
        partial(pointkit.sample_by_distances, tables, 512),
        {"a PyTorch loop": theirs},
        assert_allclose,
    )


ROWS = [
    Row("sample_by_distances", "4 x 4,096 to 512", 5, by_distances),
    Row(
        "chamfer_distance",
        "two KITTI sweeps, one thread",
        11,
        lambda: chamfer(*(s[None] for s in sweeps())),
    ),
    Row(
        "chamfer_distance",
        "32 x 2,048 on a sphere, one thread",
        14,
        lambda: chamfer(*sphere(np.random.default_rng(0), 2, 32, 2048)),
    ),
]
