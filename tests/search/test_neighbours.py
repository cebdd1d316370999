import copy
import gc
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st

from pointkit import Index, ball_query, chamfer_distance, chamfer_loss, knn
from search import oracles
from support import (
    EDGE_SIZES,
    FLOATS,
    HARD_CLOUDS,
    assert_same_bits,
    floats,
    hostile,
    read_bin,
    seeds,
)

pytestmark = pytest.mark.usefixtures("every_back_end")

orders = st.sampled_from(["index", "nearest"])


def assert_same(actual, expected):
    for one, other in zip(actual, expected, strict=True):
        assert_same_bits(one, other)


@pytest.mark.parametrize("dims", [1, 2, 3, 5, 31, 64])
def test_knn_matches_the_oracle_around_block_and_list_sizes(dims):
    rng = np.random.default_rng(0)
    for i, k in enumerate([*EDGE_SIZES[::2], 16, 48, 128, 129]):
        query, points = (
            rng.normal(size=(n, dims)).astype(FLOATS[i % 4]) for n in (k + 2, [20, 1100][i % 2])
        )
        norm = 1 + i // 2 % 2
        assert_same(knn(query, points, k, norm=norm), oracles.neighbours(query, points, k, norm))


@given(
    seeds,
    st.integers(0, 50),
    st.integers(0, 1200),
    st.integers(1, 5),
    st.integers(0, 200),
    floats,
    floats,
    orders,
)
def test_ties_non_finite_points_and_mixed_dtypes(
    seed, m, n, dims, k, query_type, point_type, order
):
    rng = np.random.default_rng(seed)
    query, points = hostile(rng, (m, dims), query_type), hostile(rng, (n, dims), point_type)
    min_radius, radius = np.sort(rng.choice([0, 0, 1, 2, 2.1, 5, np.inf], 2))
    expected = oracles.neighbours(query, points, k, 2, radius, min_radius, order)
    assert_same(ball_query(query, points, radius, k, min_radius=min_radius, order=order), expected)
    assert_same(knn(query, Index(points), k), oracles.neighbours(query, points, k))


@pytest.mark.parametrize("kind", HARD_CLOUDS)
def test_hard_clouds(kind):
    points = np.float32(
        HARD_CLOUDS[kind](np.random.default_rng(0).normal(size=(1500, 3)), np.finfo("f"))
    )
    assert_same(knn(points[::15], points, 7), oracles.neighbours(points[::15], points, 7))
    expected = oracles.neighbours(points[::15], points, 7, radius=0.7, order="index")
    assert_same(ball_query(points[::15], points, 0.7, 7), expected)


def test_a_view_that_starts_where_the_points_do_is_a_cloud_of_its_own():
    points = np.random.default_rng(0).normal(size=(90, 3))
    for query, searched in ((points, points), (points[:40], points), (points, points[:40])):
        assert_same(knn(query, searched, 5), oracles.neighbours(query, searched, 5))


def test_neighbours_are_the_same_where_subnormals_are_read_as_zero():
    torch = pytest.importorskip("torch")
    points = np.float32([[0], [0], [1], [3e38], [-3e38]])

    def searches():
        return (*knn(points, points, 5), *ball_query(points, points, 2, 5))

    expected = searches()
    torch.set_flush_denormal(True)
    try:
        found = searches()
    finally:
        torch.set_flush_denormal(False)
    assert_same(found, expected)


def test_chamfer_takes_the_manhattan_distance():
    x, y = hostile(np.random.default_rng(0), (2, 1100, 3), np.float32)
    (dist1, idx1), (dist2, idx2) = (oracles.neighbours(a, b, 1, 1) for a, b in ((x, y), (y, x)))
    assert_same(chamfer_distance(x, y, norm=1), [a[:, 0] for a in (dist1, dist2, idx1, idx2)])


def test_spare_slots_and_an_empty_cloud_have_no_neighbour():
    dist, idx = knn([[0.0]], [[2.0], [1.0]], 3)
    assert (dist.tolist(), idx.tolist()) == ([[1, 4, np.inf]], [[1, 0, -1]])
    empty = ball_query(
        np.ones((2000, 3)), np.ones((0, 3)), 9, 4, query_counts=[2000], point_counts=[0]
    )
    assert (empty.idx == -1).all()


def test_the_lowest_indices_win_among_lattice_nodes_and_identical_points():
    nodes = np.float32(np.random.default_rng(0).permutation(np.indices((11,) * 3).reshape(3, -1).T))
    assert_same(knn(nodes[:99] + 0.5, nodes, 5), oracles.neighbours(nodes[:99] + 0.5, nodes, 5))
    same = np.ones((50_000, 3), np.float32)
    assert (knn(same, same, 3).idx == [0, 1, 2]).all()
    assert (ball_query(same, same, 1, 3).idx == [0, 1, 2]).all()


@given(
    seeds, st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20) | st.just(2100)), max_size=3)
)
def test_batches_and_their_indices_equal_their_single_pairs(seed, counts):
    rng = np.random.default_rng(seed)
    query_counts, point_counts = np.array(counts, int).reshape(-1, 2).T
    query, points = (rng.normal(size=(len(counts), n, 2)) for n in (21, 2101))
    in_query, in_points = (
        np.arange(21) < query_counts[:, None],
        np.arange(2101) < point_counts[:, None],
    )
    expected = np.zeros((len(counts), 21, 3)), np.full((len(counts), 21, 3), -1)
    for b, (m, n) in enumerate(counts):
        expected[0][b, :m], expected[1][b, :m] = oracles.neighbours(query[b, :m], points[b, :n], 3)
    for a, b, rows in (
        (query, points, slice(None)),
        (query[in_query], points[in_points], in_query),
    ):
        found = knn(a, b, 3, query_counts=query_counts, point_counts=point_counts)
        assert_same(found, [array[rows] for array in expected])
        assert_same(knn(a, Index(b, counts=point_counts), 3, query_counts=query_counts), found)


def test_an_index_outlives_its_array_and_serves_several_threads():
    query, points = np.random.default_rng(0).normal(size=(2, 1500, 3)).astype(np.float32)

    def searches(cloud):
        found = (
            *knn(query, cloud, 4),
            *ball_query(query, cloud, 0.3, 4),
            *chamfer_distance(query, cloud),
        )
        return *found, np.asarray(chamfer_loss(query, cloud))

    expected, index = searches(points), Index(points)
    points.fill(0)
    del points
    gc.collect()
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(searches, [index, index, copy.deepcopy(index)]):
            assert_same(found, expected)


def test_agrees_with_pytorch3d_on_kitti(data):
    expected = np.load(data / "expected" / "pytorch3d_kitti.npz")
    a, b = (read_bin(data / "clouds" / f"kitti_drive_frame{i}.bin") for i in (0, 1))
    dist, idx = knn(b[::61], a, 16)
    np.testing.assert_array_equal(dist, expected["knn_dist"].reshape(-1, 16))
    np.testing.assert_array_equal(idx, expected["knn_idx"].reshape(-1, 16))
    balls = ball_query(a[expected["fps_idx"].ravel()], a, 0.8, 16).idx
    np.testing.assert_array_equal(balls, expected["ball_idx"].reshape(-1, 16))


def test_a_real_sweep_full_of_duplicates(data):
    points = read_bin(data / "clouds" / "nuscenes_sweep.bin", 5)
    assert_same(knn(points[::499], points, 16), oracles.neighbours(points[::499], points, 16))
    expected = oracles.neighbours(points[::499], points, 32, radius=2, order="index")
    assert_same(ball_query(points[::499], points, 2, 32), expected)


P = np.ones((4, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: knn(P, P, -1), "knn: k must not be negative, but is -1"),
        (lambda: knn(P, P, 1, norm=3), "knn: norm must be 1 or 2, but is 3"),
        (lambda: ball_query(P, P, -1, 1), "ball_query: radius must be 0 or more, but is -1"),
        (lambda: ball_query(P, P, np.nan, 1), "ball_query: radius must be 0 or more, but is nan"),
        (lambda: ball_query(P, P, 1, 1, min_radius=2), "min_radius must be from 0 to the radius 1"),
        (lambda: ball_query(P, P, 1, 1, order="any"), "order must be one of 'index', 'nearest'"),
        (lambda: knn(P, Index(P), 1, point_counts=[4]), "an Index has its own counts"),
        (lambda: knn(P, Index(P, counts=[4]), 1), "need both query_counts and point_counts"),
        (lambda: Index(P, counts=[3]), "Index: counts adds up to 3, but points has 4 rows"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()
