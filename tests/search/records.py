import numpy as np

import pointkit
from search import oracles
from support.records import Case, Record, Sample, by_cloud, rows_of, two_stacks


def chamfer_distance(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    return Case((x, y), {"x_counts": n, "y_counts": m}, by_cloud(oracles.chamfer_distance, *stacks))


def chamfer_distance_grad(draw):
    (x, n), (y, m) = two_stacks(draw)
    indices = draw.indices(m.repeat(n)), draw.indices(n.repeat(m))
    arrays = x, y, *indices, draw.values(len(x)), draw.values(len(y))
    expected = by_cloud(oracles.chamfer_distance_grad, *zip(arrays, [n, m] * 3, strict=True))
    return Case(arrays, {"x_counts": n, "y_counts": m}, [e.astype(draw.dtype) for e in expected])


def matched_clouds(sample):
    x, y = sample.clouds()
    return x, y, sample.indices(len(x)), sample.indices(len(y)), x[:, 0] + 1, y[:, 0] + 1


def chamfer_loss(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    directions = draw.one_of(["sum", "mean", "x_to_y"])
    how = {"squared": draw.one_of([True, False]), "directions": directions}
    expected = by_cloud(lambda *pair: oracles.chamfer_loss(*pair, **how), *stacks)
    return Case((x, y), {"reduction": "none", "x_counts": n, "y_counts": m, **how}, expected)


def knn(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    k, norm = draw.size(), draw.one_of([1, 2])
    expected = by_cloud(lambda *pair: oracles.neighbours(*pair, k, norm), *stacks)
    return Case((x, y, k), {"norm": norm, "query_counts": n, "point_counts": m}, expected)


def ball_query(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    k, radius = draw.size(), draw.one_of([1, 2.5, 3000, np.inf])
    how = {
        "min_radius": draw.one_of([0, 1]),
        "order": draw.one_of(["index", "nearest"]),
        "keeps_centre": draw.one_of([False, True]),
    }
    expected = by_cloud(lambda *pair: oracles.neighbours(*pair, k, 2, radius, **how), *stacks)
    return Case((x, y, radius, k), {"query_counts": n, "point_counts": m, **how}, expected)


def farthest_point_sample(draw):
    (points, counts), k = two_stacks(draw)[0], draw.few()
    expected = by_cloud(lambda cloud: oracles.farthest_point_sample(cloud, k), (points, counts))
    return Case((points, k), {"counts": counts}, expected)


RECORDS = [
    Record(pointkit.chamfer_distance, Sample.clouds, chamfer_distance, differentiable=True),
    Record(
        pointkit.chamfer_distance_grad, matched_clouds, chamfer_distance_grad, differentiable=False
    ),
    Record(pointkit.chamfer_loss, Sample.clouds, chamfer_loss, differentiable=True, rounding=8),
    Record(
        pointkit.knn,
        Sample.clouds,
        knn,
        differentiable=True,
        call=lambda x, y: pointkit.knn(x, y, 5),
    ),
    Record(
        pointkit.ball_query,
        Sample.clouds,
        ball_query,
        differentiable=True,
        call=lambda x, y: pointkit.ball_query(x, y, 0.9, 5),
    ),
    Record(
        pointkit.farthest_point_sample,
        lambda sample: sample.clouds()[:1],
        farthest_point_sample,
        differentiable=False,
        call=lambda x: pointkit.farthest_point_sample(x, rows_of(x) // 4),
    ),
]
