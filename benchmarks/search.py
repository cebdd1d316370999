"""Searches on one thread, beside nanoflann, which napf binds."""

from functools import partial
from typing import Any

import napf
import numpy as np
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


ROWS = [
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
