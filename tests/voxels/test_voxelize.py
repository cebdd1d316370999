import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pointkit
from pointkit import hard_voxelize, voxelize
from support import EDGE_SIZES, assert_same_bits, assert_same_sums, floats, hostile, seeds
from voxels import oracles

pytestmark = pytest.mark.usefixtures("every_back_end")

BOUNDS = [-2, -1.3, -0.9, 2, 1.7, 2.4]
sizes = st.sampled_from([0, *EDGE_SIZES, 257, 600])
voxel_sizes = st.sampled_from([0.1, 1, (0.3, 0.7, 6), (1 / 3, 2, 0.6)])


def cloud(seed, size, dtype):
    """With many points on the faces of cells."""
    rng = np.random.default_rng(seed)
    shape = size, rng.integers(3, 7)
    return (hostile(rng, shape, np.float64, 0.03) * rng.choice([0.3, 0.7, 1], shape)).astype(dtype)


def kitti(data):
    return np.fromfile(data / "clouds" / "kitti_drive_frame0.bin", np.float32).reshape(-1, 4)


@given(
    seeds,
    floats,
    sizes,
    voxel_sizes,
    st.sampled_from([None, BOUNDS]),
    st.sampled_from(["sum", "mean", "max", "min"]),
)
def test_voxels_match_numpy(seed, dtype, size, voxel_size, bounds, reduce):
    points = cloud(seed, size, dtype)
    cells, kept = oracles.cells(points, voxel_size, bounds)
    coords, rows, counts = np.unique(cells[kept], return_inverse=True, return_counts=True, axis=0)
    inverse = np.full(size, -1)
    inverse[kept] = rows.ravel()
    found = voxelize(points, voxel_size, bounds=bounds, reduce=reduce)
    assert_same_bits(found.coords, coords)
    assert_same_bits(found.inverse, inverse)
    assert_same_bits(found.num_points, counts)
    assert_same_sums(found.features, oracles.merged_rows(inverse, points, reduce))


@given(seeds, floats, sizes, voxel_sizes, st.integers(0, 4), st.sampled_from([0, 3, 2**62]))
def test_hard_voxels_match_a_plain_loop(seed, dtype, size, voxel_size, max_points, max_voxels):
    arguments = cloud(seed, size, dtype), voxel_size, BOUNDS, max_points, max_voxels
    for pair in zip(hard_voxelize(*arguments), oracles.hard_voxelize(*arguments), strict=True):
        assert_same_bits(*pair)


def assert_as_one_by_one(function, batch, counts, clouds):
    found, alone = function(batch, counts=counts), [function(points) for points in clouds]
    numbered = [np.insert(one.coords, 0, number, axis=1) for number, one in enumerate(alone)]
    assert_same_bits(found.coords, np.concatenate(numbered))
    for name in set(found._fields) - {"coords", "inverse"}:
        assert_same_sums(
            getattr(found, name), np.concatenate([getattr(one, name) for one in alone])
        )


@given(seeds, st.lists(st.integers(0, 40), min_size=1, max_size=5))
def test_padded_and_stacked_batches_are_as_one_by_one(seed, counts):
    padded = cloud(seed, 40 * len(counts), np.float32).reshape(len(counts), 40, -1)
    clouds = [points[:count] for points, count in zip(padded, counts, strict=True)]
    for batch in (padded, np.concatenate(clouds)):
        assert_as_one_by_one(lambda p, **k: voxelize(p, 1.5, **k), batch, counts, clouds)
        assert_as_one_by_one(
            lambda p, **k: hard_voxelize(p, 1.5, BOUNDS, 2, 4, **k), batch, counts, clouds
        )


def test_24_sweeps_overflow_no_key(data):
    sweeps = kitti(data)[None] + np.float32(0.01) * np.arange(24, dtype=np.float32)[:, None, None]
    assert_as_one_by_one(lambda p, **k: voxelize(p, 0.05, **k), sweeps, None, sweeps)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("second", ([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], 5, 16000)),
        ("pillars", ([0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1], 32, 40000)),
    ],
)
def test_hard_voxels_are_those_of_mmcv(data, name, arguments):
    expected = np.load(data / "expected" / "mmcv_kitti.npz")
    found = hard_voxelize(kitti(data), *arguments, index_dtype=np.int32)
    assert_same_bits(found.voxels, expected[f"{name}_voxels"])
    assert_same_bits(found.coords[:, ::-1], expected[f"{name}_coors_zyx"])
    assert_same_bits(found.num_points, expected[f"{name}_counts"])


def test_survey_coordinates_keep_their_millimetres():
    points = np.array([[636_000.0, 5_819_822.6525, 0], [636_000.0, 5_819_822.6535, 0]])
    assert voxelize(points, 0.001).coords[:, 1].tolist() == [5_819_822_652, 5_819_822_653]


def test_features_may_be_labels():
    points = np.float32([[0, 0, 0], [5, 0, 0], [0.5, 0, 0]])
    assert voxelize(points, 1, features=[3, 4, 9], reduce="max").features.tolist() == [9, 4]


def test_no_voxels_have_the_right_shapes_and_can_be_used():
    points = np.full((5, 4), 99, np.float32)
    found = voxelize(points, 1, bounds=BOUNDS)
    assert [array.shape for array in found] == [(0, 3), (0, 4), (5,), (0,)]
    assert [a.shape for a in hard_voxelize(points, 1, BOUNDS, 2, 9)] == [(0, 2, 4), (0, 3), (0,)]
    assert pointkit.coalesce(found.coords, found.features).values.shape == (0, 4)
    assert not pointkit.gather_points(found.features, found.inverse).any()


@pytest.mark.parametrize(
    ("voxel_size", "options", "message"),
    [
        *[
            (size, {}, "voxel_size must be positive and finite")
            for size in (0, -1, np.nan, np.inf, 1e-50)
        ],
        ((1, 1), {}, "voxel_size must be a number or three, but is (1, 1)"),
        (
            1,
            {"bounds": [0, 70, -40, 40, -3, 1]},
            "three greater maxima, finite in float32, but go from 70 to -3 along y",
        ),
        (1, {"bounds": [0, 0, 0, 1, 1, np.inf]}, "go from 0 to inf along z"),
        (9, {"bounds": [0, 0, 0, 9, 9, 4]}, "span 4 along z, which rounds to no voxel of size 9"),
        (1, {"bounds": [0, 1]}, "bounds must be six numbers"),
        (
            1e-10,
            {"index_dtype": np.int32},
            "cell numbers along x reach 1e+10, which does not fit int32",
        ),
        (1e-30, {}, "does not fit int64"),
        (1, {"features": np.ones(3)}, "features must have a shape that starts with (2,)"),
        (1, {"counts": [1]}, "counts adds up to 1, but points has 2 rows"),
    ],
)
def test_errors_name_their_cause(voxel_size, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        voxelize(np.ones((2, 3), np.float32), voxel_size, **options)
