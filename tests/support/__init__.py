import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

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


is_for_a_gpu = False  # the running test


def assert_same_sums(actual, expected):
    if not is_for_a_gpu:  # which adds long rows in pieces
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


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
    )


def output_of(code, **environment):
    """What a new process prints, which must end well and in silence."""
    finished = python(code, **environment)
    assert (finished.returncode, finished.stderr) == (0, ""), (finished.returncode, finished.stderr)
    return finished.stdout.strip()
