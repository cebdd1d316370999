import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial import cKDTree

from pointkit import chamfer_distance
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


def check(x, y):
    for actual, expected in zip(
        chamfer_distance(x, y), oracles.chamfer_distance(x, y), strict=True
    ):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("dims", [1, 2, 3, 4, 7, 19])
@pytest.mark.parametrize("dtype", FLOATS)
def test_matches_the_oracle_around_block_and_node_sizes(dims, dtype):
    rng = np.random.default_rng(0)
    sizes = [0, *EDGE_SIZES, 1023, 1025]
    for n, m in zip(sizes, rng.permutation(sizes), strict=True):
        check(rng.normal(size=(n, dims)).astype(dtype), rng.normal(size=(m, dims)).astype(dtype))


@given(seeds, st.integers(0, 400), st.integers(0, 400), st.integers(1, 5), floats, floats)
def test_ties_non_finite_points_and_mixed_dtypes(seed, n, m, dims, x_type, y_type):
    rng = np.random.default_rng(seed)
    check(hostile(rng, (n, dims), x_type), hostile(rng, (m, dims), y_type))


@pytest.mark.parametrize("kind", HARD_CLOUDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_hard_clouds(kind, dtype):
    rng = np.random.default_rng(0)
    x, y = (
        HARD_CLOUDS[kind](rng.normal(size=(n, 3)), np.finfo(dtype)).astype(dtype)
        for n in (700, 2300)
    )
    check(x, y)
    check(rng.normal(size=(300, 3)).astype(dtype), y)


def test_one_hot_points():
    check(np.eye(300, dtype=np.float32), np.eye(300, dtype=np.float32)[::-1] / 2)


def test_lowest_index_wins_between_lattice_nodes():
    nodes = np.random.default_rng(0).permutation(np.indices((12, 12, 12)).reshape(3, -1).T)
    check(np.float32(nodes + 0.5), np.float32(nodes))


def test_fifty_thousand_identical_points_choose_the_first():
    result = chamfer_distance(np.ones((50_000, 3), np.float32), np.ones((50_000, 3), np.float32))
    assert not any(array.any() for array in result)


def test_a_transposed_array_equals_its_packed_copy():
    x = np.random.default_rng(0).normal(size=(2, 3, 5)).transpose(0, 2, 1)
    result = chamfer_distance(x, x.copy())
    assert not result.dist1.any()
    assert not result.dist2.any()


def test_leading_nan_rows_only_shift_the_numbering():
    x, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    clean = chamfer_distance(x, y)
    result = chamfer_distance(x, np.concatenate([np.full((40, 3), np.nan), y]))
    assert_same_bits(result.idx1, clean.idx1 + 40)
    assert_same_bits(result.dist2, np.concatenate([np.full(40, np.nan), clean.dist2]))
    assert_same_bits(result.idx2, np.concatenate([np.full(40, -1), clean.idx2]))


@given(seeds, st.lists(st.tuples(*[st.integers(0, 40) | st.just(2500)] * 2), max_size=4))
def test_padded_and_stacked_batches_equal_their_single_pairs(seed, counts):
    rng = np.random.default_rng(seed)
    x_counts, y_counts = np.array(counts, int).reshape(-1, 2).T
    x, y = (rng.normal(size=(len(counts), 2501, 3)).astype(np.float32) for _ in "xy")
    in_x, in_y = (np.arange(2501) < lengths[:, None] for lengths in (x_counts, y_counts))
    options = {"x_counts": x_counts, "y_counts": y_counts, "index_dtype": np.int32}
    padded = chamfer_distance(x, y, **options)
    stacked = chamfer_distance(x[in_x], y[in_y], **options)
    singles = [chamfer_distance(x[b, :n], y[b, :m]) for b, (n, m) in enumerate(counts)]
    for field, (real, padding) in enumerate([(in_x, 0), (in_y, 0), (in_x, -1), (in_y, -1)]):
        assert_same_bits(padded[field][real], stacked[field])
        assert (padded[field][~real] == padding).all()
        assert stacked[field].tolist() == [v for single in singles for v in single[field].tolist()]


@pytest.mark.parametrize(
    ("first", "second", "columns"),
    [("kitti_drive_frame0", "kitti_drive_frame1", 4), ("nuscenes_sweep", "nuscenes_sweep", 5)],
)
def test_real_sweeps(data, first, second, columns):
    x, y = (read_bin(data / "clouds" / f"{name}.bin", columns) for name in (first, second))
    result = chamfer_distance(x, y)
    np.testing.assert_allclose(result.dist2, cKDTree(x).query(y)[0] ** 2, rtol=1e-5)
    dist, idx = oracles.nearest(x[::499], y)
    assert_same_bits(result.dist1[::499], dist)
    assert_same_bits(result.idx1[::499], idx)


def test_survey_coordinates_stay_in_float64():
    points = np.random.default_rng(0).random((4000, 3)) * [30, 30, 3] + [636_000, 849_000, 400]
    result = chamfer_distance(points[::2], points[1::2])
    dist, idx = cKDTree(points[1::2]).query(points[::2])
    np.testing.assert_allclose(result.dist1, dist**2, rtol=1e-12)
    assert_same_bits(result.idx1, idx)
