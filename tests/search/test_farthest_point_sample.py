import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

from pointkit import farthest_point_sample
from search import oracles
from support import EDGE_SIZES, HARD_CLOUDS, assert_same_bits, floats, hostile, read_bin, seeds

pytestmark = pytest.mark.usefixtures("every_back_end")


def check(points, k, start=0):
    expected = oracles.farthest_point_sample(points, k, start)
    assert_same_bits(farthest_point_sample(points, k, start=start), expected)


@pytest.mark.parametrize("dims", [1, 2, 3, 7])
def test_matches_the_oracle_around_block_and_node_sizes(dims):
    rng = np.random.default_rng(0)
    for size in [*EDGE_SIZES, 1025, 9000]:
        check(rng.normal(size=(size, dims)).astype(np.float32), 40, size // 2)


@given(seeds, st.integers(1, 300), st.integers(1, 4), st.integers(0, 150), floats)
def test_ties_duplicates_and_non_finite_points(seed, size, dims, k, dtype):
    check(hostile(np.random.default_rng(seed), (size, dims), dtype, 0.3), k, seed % size)


@pytest.mark.parametrize("kind", HARD_CLOUDS)
def test_hard_clouds(kind):
    points = np.random.default_rng(0).normal(size=(1500, 3))
    check(np.float32(HARD_CLOUDS[kind](points, np.finfo("f"))), 60)


@pytest.mark.parametrize(
    ("xs", "expected"),
    [
        ([0, 0.01, 0.03, 0.02], [0, 2]),
        ([0, 1, 0, 1], [0, 1, 2, 3]),
        ([5, 7], [0, 1, -1, -1]),
        ([], [-1, -1]),
        ([np.nan, np.nan, 1, 2, 9], [2, 4, 3, -1]),
    ],
)
def test_small_cases(xs, expected):
    assert farthest_point_sample(np.float32(xs)[:, None], len(expected)).tolist() == expected


def test_batches_take_a_count_and_a_start_for_each_cloud():
    points = np.random.default_rng(0).normal(size=(4, 3000, 3))
    counts, k, start = [3000, 0, 2, 2500], [5, 1, 3, 0], [7, 0, 1, 9]
    singles = [
        oracles.farthest_point_sample(points[b, : counts[b]], k[b], start[b]) for b in range(4)
    ]
    padded = farthest_point_sample(points, k, start=start, counts=counts)
    assert padded.tolist() == [[*single, *[-1] * (5 - len(single))] for single in singles]
    stacked = points[np.arange(3000) < np.array(counts)[:, None]]
    found = farthest_point_sample(
        stacked, np.array(k), start=start, counts=counts, index_dtype="i4"
    )
    assert_same_bits(found, np.concatenate(singles).astype(np.int32))
    assert farthest_point_sample(stacked, 1, start=1, counts=counts).tolist() == [1, -1, 1, 1]


def test_agrees_with_pytorch3d_on_kitti(data):
    expected = np.load(data / "expected" / "pytorch3d_kitti.npz")["fps_idx"].ravel()
    points = read_bin(data / "clouds" / "kitti_drive_frame0.bin")
    np.testing.assert_array_equal(farthest_point_sample(points, 4096), expected)


def test_a_real_sweep_full_of_duplicates(data):
    check(read_bin(data / "clouds" / "nuscenes_sweep.bin", 5), 200)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": []}, "k is empty"),
        ({"k": -1}, "k must not be negative"),
        ({"k": [1]}, "k must have one number for each of the 2 clouds, but has 1"),
        ({"k": 1, "start": 4}, "start is 4 for cloud 0, which has 4 points"),
    ],
)
def test_errors(options, message):
    with pytest.raises(ValueError, match=re.escape(f"farthest_point_sample: {message}")):
        farthest_point_sample(np.ones((2, 4, 3)), **options)


def test_duplicates_are_sampled_in_order_where_subnormals_are_read_as_zero():
    torch = pytest.importorskip("torch")
    torch.set_flush_denormal(True)
    try:
        samples = farthest_point_sample(np.ones((40, 3), np.float32), 40)
    finally:
        torch.set_flush_denormal(False)
    assert samples.tolist() == list(range(40))


@pytest.mark.parametrize("copies", [2, 9000])
def test_distinct_samples_end_once_only_copies_are_left(copies):
    cloud = np.tile([[1.0, 0], [2, 0], [7, 0]], (copies, 1))
    assert farthest_point_sample(cloud, 5, distinct=True).tolist() == [0, 2, 1, -1, -1]
    assert farthest_point_sample(cloud, 5).tolist() == [0, 2, 1, 3, 4]
