"""Searches on one thread, beside nanoflann, through napf, and faiss. Sampling by a table."""

from functools import cache, partial
from typing import Any

import faiss
import napf
import numpy as np
import torch
from numpy.testing import assert_allclose

import pointkit
from harness import Call, Race, Row, on_one_thread, sphere, sweeps

LEAF_SIZES = 10, 16, 32
MAP_QUERIES = 16_000  # in all calls together, so that each meets the map as a new scan would


def with_avx512(target: float) -> float | None:
    """Some targets are set for that instruction set alone."""
    return target if pointkit.build_info()["isa"] == "avx512" else None


def chamfer(x: Any, y: Any) -> Race:
    def theirs(leaf_size: int) -> Any:
        searches = [*zip(x, y, strict=True), *zip(y, x, strict=True)]
        return [napf.KDT(p, leaf_size=leaf_size).knn_search(q, 1)[0][:, 0] for q, p in searches]

    def agree(ours: Any, found: Any) -> None:
        for dist, expected in zip([*ours.dist1, *ours.dist2], found, strict=True):
            assert_allclose(dist, expected, rtol=1e-5)

    peers: dict[str, Call] = {f"napf, leaves of {n}": partial(theirs, n) for n in LEAF_SIZES}
    return Race(partial(on_one_thread, pointkit.chamfer_distance, x, y), peers, agree)


@cache
def indexed_map() -> tuple[Any, dict[int, Any]]:
    """Sixteen copies of a sweep, each 0.7 m further on, with noise of 2 cm."""
    sweep, rng = sweeps()[0], np.random.default_rng(0)
    copies = [
        sweep + np.array([0.7 * i, 0, 0]) + rng.normal(0, 0.02, sweep.shape) for i in range(16)
    ]
    points = np.concatenate(copies, dtype=np.float32)
    return pointkit.Index(points), {n: napf.KDT(points, leaf_size=n) for n in LEAF_SIZES}


def in_a_map(count: int, k: int, radius: float | None = None) -> Race:
    index, trees = indexed_map()
    scans = np.random.default_rng(0).choice(sweeps()[1], (max(MAP_QUERIES // count, 1), count))

    def ours() -> Any:
        if radius is None:
            return [pointkit.knn(scan, index, k) for scan in scans][-1]
        return [pointkit.ball_query(scan, index, radius, k) for scan in scans][-1]

    def theirs(tree: Any) -> Any:
        if radius is None:
            return [tree.knn_search(scan, k) for scan in scans][-1]
        return [tree.rknn_search(scan, radius**2, k) for scan in scans][-1]

    def agree(mine: Any, found: Any) -> None:
        if radius is None:
            assert_allclose(mine.dist, found[0], rtol=1e-5)
        else:  # it keeps the nearest in a ball, and we the first
            hits = max(found, key=lambda array: array.dtype.kind == "f")
            assert_allclose((mine.idx >= 0).sum(), ((hits >= 0) & (hits < radius**2)).sum(), atol=2)

    peers: dict[str, Call] = {f"napf, leaves of {n}": partial(theirs, trees[n]) for n in trees}
    return Race(partial(on_one_thread, ours), peers, agree)


def in_float64() -> Race:
    points = sweeps()[0].astype(np.float64)

    def theirs(leaf_size: int) -> Any:
        return napf.KDT(points, leaf_size=leaf_size).knn_search(points, 16)[0]

    peers: dict[str, Call] = {f"napf, leaves of {n}": partial(theirs, n) for n in LEAF_SIZES}
    ours = partial(on_one_thread, pointkit.knn, points, points, 16)
    return Race(ours, peers, lambda mine, found: assert_allclose(mine.dist, found))


def in_feature_space(dims: int) -> Race:
    x = np.random.default_rng(0).standard_normal((8, 1024, dims), np.float32)
    faiss.omp_set_num_threads(1)

    def cdist() -> Any:
        clouds = torch.from_numpy(x)
        return torch.cdist(clouds, clouds).topk(20, largest=False).values.square()

    peers: dict[str, Call] = {
        "faiss": lambda: [faiss.knn(cloud, cloud, 20)[0] for cloud in x],
        "torch.cdist": partial(on_one_thread, cdist),
    }
    ours = partial(on_one_thread, pointkit.knn, x, x, 20)
    return Race(ours, peers, lambda mine, found: assert_allclose(mine.dist, found, atol=1e-2))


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
        with_avx512(11),
        lambda: chamfer(*(s[None] for s in sweeps())),
    ),
    Row(
        "chamfer_distance",
        "32 x 2,048 on a sphere, one thread",
        with_avx512(14),
        lambda: chamfer(*sphere(np.random.default_rng(0), 2, 32, 2048)),
    ),
    *(
        Row(
            operator,
            f"in a map, {work}, {count:,} queries a call",
            target,
            partial(in_a_map, count, *ball),
        )
        for operator, work, ball, targets in (
            ("knn", "k 1", (1,), (1, 2.5, 2.5)),
            ("knn", "k 5", (5,), (1.5, 1.5, 1.5)),
            ("ball_query", "radius 0.2, k 16", (16, 0.2), (1.5, 1.5, 1.5)),
        )
        for count, target in zip((16, 1000, 4000), targets, strict=True)
    ),
    Row("knn", "in a map, k 1, one query a call", 1, partial(in_a_map, 1, 1)),
    Row("knn", "KITTI on itself in float64, k 16, one thread", with_avx512(5), in_float64),
    Row(
        "knn",
        "8 x 1,024 in 64 dimensions, k 20, one thread",
        with_avx512(9),
        partial(in_feature_space, 64),
    ),
    Row("knn", "the same in 128 dimensions", with_avx512(7), partial(in_feature_space, 128)),
]
