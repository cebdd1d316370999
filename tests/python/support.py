import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

import pointkit

BFLOAT16 = ml_dtypes.bfloat16
HALVES = [np.float16, BFLOAT16]
FLOATS = [*HALVES, np.float32, np.float64]
INDEX_TYPES = [np.int32, np.int64]

# Around every vector, block and tile width.
EDGE_SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129]

seeds = st.integers(0, 2**32 - 1)
floats = st.sampled_from(FLOATS)
index_types = st.sampled_from(INDEX_TYPES)


def assert_same_bits(actual, expected):
    """Also the same shape and dtype. Any NaN matches any other."""
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.kind not in "biu":
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_array_equal(
            np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0)
        )
    np.testing.assert_array_equal(actual, expected)


sums_are_in_order = True  # a GPU adds long rows in pieces


def assert_same_sums(actual, expected):
    if sums_are_in_order:
        return assert_same_bits(actual, expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    step = 0 if actual.dtype.kind == "i" else float(ml_dtypes.finfo(actual.dtype).eps)
    noise = 1000 * min(step, np.finfo(np.float32).eps)
    wide = (array.astype(np.float64) for array in (actual, expected))
    return np.testing.assert_allclose(*wide, rtol=2 * step, atol=noise)


def hostile(rng, shape, dtype, share=0.1):
    """Many ties, with a share of zeros of both signs, infinities and NaN."""
    values = rng.integers(-3, 4, shape).astype(np.float64)
    odd = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan], shape)
    return np.where(rng.random(shape) < share, odd, values).astype(dtype)


HARD_CLOUDS = {
    "identical": lambda p, limits: 0 * p + 1,
    "line": lambda p, limits: p[:, :1] * [1, 2, 3],
    "plane": lambda p, limits: p * [1, 1, 0],
    "outlier": lambda p, limits: np.concatenate([p, [[1e15, 0, 0]]]),
    "two clusters": lambda p, limits: p * 1e-3 + 1e4 * (p[:, :1] > 0),
    "pile and spread": lambda p, limits: p * (p[:, :1] > 1),
    "every scale": lambda p, limits: np.sign(p) * 10.0 ** np.clip(10 * p[::-1], -37, 18),
    "overflowing": lambda p, limits: np.tanh(p) * float(limits.max),
    "subnormal": lambda p, limits: p * 9 * float(limits.smallest_subnormal),
}


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def reversed_strides(array):
    return array[::-1].copy()[::-1]


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def byte_swapped(array):
    return array if array.dtype == BFLOAT16 else array.astype(array.dtype.newbyteorder())


LAYOUTS = [strided, reversed_strides, np.asfortranarray, read_only, misaligned, byte_swapped]


def read_bin(path, columns=4):
    return np.fromfile(path, np.float32).reshape(-1, columns)[:, :3]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def example_calls(size, dtype):
    """A valid call of every operator, with about `size` rows of work."""
    rng = np.random.default_rng(0)

    def values(*shape):
        return rng.normal(size=shape).astype(dtype)

    x, y, counts = values(size, 3), values(size + 5, 3), np.array([size])
    rows, table = rng.integers(0, size, size + 5), rng.integers(-1, size, (size, 5))
    volume = values(2, size // 64 + 3, 12, 20)
    pooled = pointkit.adaptive_max_pool3d(volume, (None, 7, 9))
    return [
        (pointkit.chamfer_distance, (x, y)),
        (pointkit.chamfer_loss, (x, y)),
        (pointkit.chamfer_distance_grad, (x, y, rows[:size], rows, values(size), values(size + 5))),
        (pointkit.stack_group_points, (values(size, 50), counts, table, counts)),
        (pointkit.stack_group_points_grad, (values(size, 50, 5), counts, table, counts, size)),
        (pointkit.adjacent_difference, (np.round(values(size, 9)),)),
        (pointkit.adaptive_max_pool3d, (volume, (None, 7, 9))),
        (pointkit.adaptive_max_pool3d_grad, (*pooled, volume.shape)),
        (pointkit.knn, (x, y, 5)),
        (pointkit.ball_query, (x, y, 0.9, 5)),
        (pointkit.farthest_point_sample, (x, size // 8)),
        (pointkit.gather_points, (values(size, 50), rows)),
        (pointkit.group_points, (values(size, 50), table)),
        (pointkit.weighted_gather, (values(size, 50), table, values(size, 5))),
        (pointkit.query_and_group, (x, y, values(size + 5, 20), 0.9, 5)),
        (pointkit.unique, (np.round(values(size) * 9),)),
        (pointkit.unique_consecutive, (np.round(values(size)),)),
        (pointkit.coalesce, (table[:, :2] % 40, values(size, 7))),
        (pointkit.voxelize, (x, 0.3)),
        (pointkit.hard_voxelize, (x, 0.5, (-2, -2, -2, 2, 2, 2), 3, 200)),
        (pointkit.coalesce_sparse, (size, rows[:size], table, values(size, 37))),
    ]


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=300,
    )


def output_of(code, **environment):
    """What a new process prints, which must end well and in silence."""
    finished = python(code, **environment)
    assert (finished.returncode, finished.stderr) == (0, ""), (finished.returncode, finished.stderr)
    return finished.stdout.strip()
