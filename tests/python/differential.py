"""Every operator against its oracle, over random shapes, strides, dtypes, counts and values.

    python differential.py CORE_MODULE COUNT [FIRST_SEED]

`make differential` runs it on a module that is built with sanitizers. A seed is one case.
"""

import importlib.util
import sys

import numpy as np

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("pointkit._core", sys.argv[1])
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

import oracles
import pointkit
from pointkit import _core
from support import EDGE_SIZES, FLOATS, INDEX_TYPES, LAYOUTS, as_tuple, assert_same_bits, hostile


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dtype, self.oddness = self.one_of(FLOATS), self.one_of([0, 0, 0.01, 0.3])

    def one_of(self, choices):
        return choices[self.rng.integers(len(choices))]

    def size(self):
        return self.one_of([0, *EDGE_SIZES, int(self.rng.integers(300))])

    def few(self, least=0):
        return self.one_of([least, 1, 2, 3, 3, 4, 5, 8, 17, 33])

    def counts(self):
        """Of two stacks of clouds."""
        clouds = range(self.rng.integers(1, 4))
        return [np.array([self.size() for _ in clouds], self.one_of(INDEX_TYPES)) for _ in range(2)]

    def values(self, *shape):
        scale = self.one_of([1, 1, 1e-3, 999]) * (
            self.rng.random(shape) if self.one_of([0, 1]) else 1
        )
        return (hostile(self.rng, shape, np.float64, self.oddness) * scale).astype(self.dtype)

    def indices(self, limits, *trailing):
        """A row for each limit."""
        high = np.reshape(limits, (-1,) + (1,) * len(trailing))
        return self.rng.integers(-1, high, (len(high), *trailing)).astype(self.one_of(INDEX_TYPES))

    def call(self, function, *arguments, **options):
        laid_out = [self.one_of([np.asarray, *LAYOUTS])(a) if np.ndim(a) else a for a in arguments]
        return as_tuple(function(*laid_out, **options))


def by_cloud(oracle, *stacks):
    """`stacks` are pairs of an array and its counts."""
    clouds = zip(*(np.split(array, counts.cumsum()[:-1]) for array, counts in stacks), strict=True)
    return [
        np.concatenate(parts) for parts in zip(*(as_tuple(oracle(*c)) for c in clouds), strict=True)
    ]


def two_stacks(draw):
    dims = draw.few(1)
    return [(draw.values(counts.sum(), dims), counts) for counts in draw.counts()]


def chamfer(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    return draw.call(pointkit.chamfer_distance, x, y, x_counts=n, y_counts=m), by_cloud(
        oracles.chamfer_distance, *stacks
    )


def chamfer_loss(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    how = {
        "squared": draw.one_of([True, False]),
        "directions": draw.one_of(["sum", "mean", "x_to_y"]),
    }
    (found,) = draw.call(
        pointkit.chamfer_loss, x, y, reduction="none", x_counts=n, y_counts=m, **how
    )
    (expected,) = by_cloud(lambda *pair: oracles.chamfer_loss(*pair, **how), *stacks)
    # The order of its sum is not the oracle's.
    is_close = np.isclose(found, expected, 1e-13 if found.itemsize == 8 else 2e-7, 0)
    return [np.where(is_close, expected, found)], [expected]


def unique_consecutive(draw):
    x = draw.values(draw.size() * draw.few())
    return draw.call(pointkit.unique_consecutive, x), oracles.unique_consecutive(x)


def chamfer_grad(draw):
    (x, n), (y, m) = two_stacks(draw)
    arrays = (
        x,
        y,
        draw.indices(m.repeat(n)),
        draw.indices(n.repeat(m)),
        draw.values(len(x)),
        draw.values(len(y)),
    )
    expected = by_cloud(oracles.chamfer_distance_grad, *zip(arrays, [n, m] * 3, strict=True))
    return draw.call(pointkit.chamfer_distance_grad, *arrays, x_counts=n, y_counts=m), [
        e.astype(draw.dtype) for e in expected
    ]


def knn(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    k, norm = draw.size(), draw.one_of([1, 2])
    expected = by_cloud(lambda *pair: oracles.neighbours(*pair, k, norm), *stacks)
    return draw.call(pointkit.knn, x, y, k, norm=norm, query_counts=n, point_counts=m), expected


def ball_query(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    k, radius = draw.size(), draw.one_of([1, 2.5, 3000, np.inf])
    options = {"min_radius": draw.one_of([0, 1]), "order": draw.one_of(["index", "nearest"])}
    expected = by_cloud(lambda *pair: oracles.neighbours(*pair, k, 2, radius, **options), *stacks)
    return draw.call(
        pointkit.ball_query, x, y, radius, k, query_counts=n, point_counts=m, **options
    ), expected


def query_and_group(draw):
    (x, n), (y, m) = stacks = two_stacks(draw)
    features, ball = draw.values(len(y), draw.few()), (draw.one_of([1, 2.5, 3000]), draw.few())
    expected = by_cloud(
        lambda *arrays: oracles.query_and_group(*arrays, *ball), *stacks, (features, m)
    )
    return draw.call(
        pointkit.query_and_group, x, y, features, *ball, query_counts=n, point_counts=m
    ), expected


def sampling(draw):
    (points, counts), k = two_stacks(draw)[0], draw.few()
    expected = by_cloud(lambda cloud: oracles.farthest_point_sample(cloud, k), (points, counts))
    return draw.call(pointkit.farthest_point_sample, points, k, counts=counts), expected


def grouping(draw):
    n, m = draw.counts()
    features, idx = draw.values(n.sum(), draw.few()), draw.indices(n.repeat(m), draw.few())
    grouped = oracles.stack_group_points(features, n, idx, m)
    grad, counts = draw.values(*grouped.shape), {"query_counts": m, "point_counts": n}
    found = draw.call(pointkit.stack_group_points, features, n, idx, m)
    found += draw.call(pointkit.group_points, features, idx, **counts)
    found += draw.call(pointkit.stack_group_points_grad, grad, n, idx, m, len(features))
    return found, [
        grouped,
        grouped.transpose(0, 2, 1),
        oracles.stack_group_points_grad(grad, n, idx, m),
    ]


def gathering(draw):
    features = draw.values(draw.size(), draw.few())
    idx = draw.indices([len(features)] * draw.size(), draw.few(1))
    weights, grouped = draw.values(*idx.shape), oracles.group_points(features, idx)
    real = oracles.sum_dtype(features)
    terms = np.where(idx[..., None] >= 0, grouped.astype(real) * weights[..., None].astype(real), 0)
    found = draw.call(
        pointkit.gather_points, features.T[None], idx[None, :, 0], channels_first=True
    )
    found += draw.call(pointkit.weighted_gather, features, idx, weights)
    return found, [grouped[:, 0].T[None], (terms.cumsum(1)[:, -1] + 0).astype(draw.dtype)]


def flags(draw):
    x = draw.values(draw.size(), draw.few()).astype(
        draw.one_of([draw.dtype, bool, "i1", "u2", "i4", "i8"])
    )
    return draw.call(pointkit.adjacent_difference, x), [oracles.adjacent_difference(x)]


def pooling(draw):
    x = draw.values(draw.one_of([0, 1, 3]), draw.one_of([1, 2, 5]), draw.few(1), draw.size() + 1)
    size = [int(draw.rng.integers(1, high)) for high in (4, 5, 20)]
    values, indices = oracles.adaptive_max_pool3d(x, size)
    grad, volume = draw.values(*values.shape), np.prod(x.shape[1:])
    rows = indices + volume * np.arange(len(x)).reshape(-1, 1, 1, 1)
    grad_x = oracles.scatter_add(rows.ravel(), grad.ravel(), x.size, oracles.sum_dtype(x))
    found = draw.call(pointkit.adaptive_max_pool3d, x, output_size=size)
    found += draw.call(pointkit.adaptive_max_pool3d_grad, grad, indices, input_shape=x.shape)
    return found, [values, indices, grad_x.reshape(x.shape)]


def coalesce_sparse(draw):
    count, size = draw.size(), draw.size()
    arguments = (
        count,
        draw.indices([count] * size),
        draw.indices([99] * size, draw.few()),
        draw.values(size, draw.few()),
    )
    return draw.call(pointkit.coalesce_sparse, *arguments), oracles.coalesce_sparse(*arguments)


def unique(draw):
    x = draw.values(draw.size() * draw.few())
    _, first, inverse, counts = np.unique(x.astype(np.float64), True, True, True, equal_nan=False)
    return draw.call(pointkit.unique, x), [x[first], inverse, counts, first]


def coalesce(draw):
    indices = draw.indices([2] * draw.size(), draw.few(1)).astype(np.int64)
    indices <<= draw.one_of([0, draw.rng.integers(63)])  # dense keys are added without a sort
    values = draw.values(len(indices), draw.few())
    reduce = draw.one_of(["sum", "sum", "mean", "max", "min"])
    rows, inverse = np.unique(indices, return_inverse=True, axis=0)
    expected = rows, oracles.merged_rows(inverse.ravel(), values, reduce), inverse.ravel()
    return draw.call(pointkit.coalesce, indices, values, reduce=reduce), expected


def voxelize(draw):
    points, size = draw.values(draw.size(), 3 + draw.few()), draw.one_of([1e-6, 0.3, 2])
    bounds, limits = [-2, -1, -3, 2.2, 3, 1], (draw.few(), draw.size())
    cells, kept = oracles.cells(points, size, None)
    coords, rows, counts = np.unique(cells[kept], return_inverse=True, return_counts=True, axis=0)
    inverse = np.full(len(points), -1)
    inverse[kept] = rows.ravel()
    features = points.astype(np.float64)
    found = draw.call(pointkit.voxelize, points, size, features=features)
    found += draw.call(pointkit.hard_voxelize, points, size, np.array(bounds), *limits)
    expected = coords, oracles.merged_rows(inverse, features, "mean"), inverse, counts
    return found, [*expected, *oracles.hard_voxelize(points, size, bounds, *limits)]


CASES = [
    chamfer,
    chamfer_loss,
    unique_consecutive,
    chamfer_grad,
    knn,
    ball_query,
    query_and_group,
    sampling,
    grouping,
    gathering,
    flags,
    pooling,
    coalesce_sparse,
    unique,
    coalesce,
    voxelize,
]


def run(seeds):
    for seed in seeds:
        draw, case = Draw(seed), CASES[seed % len(CASES)]
        _core.select_isa(draw.one_of(pointkit.build_info()["isas"]))
        try:
            with np.errstate(all="ignore"):
                for actual, expected in zip(*case(draw), strict=True):
                    assert_same_bits(actual, expected)
        except Exception as error:
            raise AssertionError(f"{case.__name__} fails with seed {seed}") from error


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[2:], 0][:2])
    run(range(first, first + count))
    print(f"{count:,} cases agree, on {_core.__file__}")
