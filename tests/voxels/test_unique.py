import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from pointkit import unique, unique_consecutive
from support import EDGE_SIZES, assert_same_bits, floats, hostile, index_types, seeds

pytestmark = pytest.mark.usefixtures("every_back_end")

integer_types = st.sampled_from([f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)])
sizes = st.sampled_from([0, *EDGE_SIZES, 257, 9000])


def assert_like_numpy(x, index_dtype=np.int64):
    comparable = x if x.dtype.kind in "biu" else x.astype(np.float64)
    axis = 0 if x.ndim == 2 else None
    _, first, inverse, counts = np.unique(comparable, True, True, True, axis, equal_nan=False)
    found = unique(x, index_dtype=index_dtype)
    assert_same_bits(found.values, x[first])
    for actual, expected in zip(found[1:], (inverse.ravel(), counts, first), strict=True):
        assert_same_bits(actual, expected.astype(index_dtype))


def anywhere(rng, dtype, shape, distinct):
    limits = np.iinfo(dtype)
    pool = rng.integers(limits.min, limits.max, distinct, dtype, endpoint=True)
    pool >>= int(rng.integers(limits.bits))
    return rng.choice(
        np.append(pool, np.array([limits.min, limits.max], dtype)[: rng.integers(3)]), shape
    )


@given(seeds, integer_types, sizes, st.sampled_from([(), (1,), (2,), (5,)]), index_types)
def test_integers_and_their_rows_match_numpy(seed, dtype, size, columns, index_dtype):
    rng = np.random.default_rng(seed)
    distinct = int(rng.choice([1, 3, size + 1]))
    assert_like_numpy(anywhere(rng, dtype, (size, *columns), distinct), index_dtype)


@given(seeds, floats, sizes)
def test_floats_match_numpy(seed, dtype, size):
    assert_like_numpy(hostile(np.random.default_rng(seed), size, dtype, 0.3))


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, n: rng.integers(0, 2**40, n),
        lambda rng, n: np.sort(rng.integers(0, n, n)),
        lambda rng, n: np.arange(n)[::-1],
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: rng.zipf(1.2, n),
        lambda rng, n: rng.random(n) < 0.5,
    ],
    ids=["wide", "sorted", "reversed", "float64", "skewed", "bool"],
)
def test_long_arrays_match_numpy(make):
    assert_like_numpy(make(np.random.default_rng(0), 300_000))


def test_each_nan_stands_alone_and_last():
    found = unique([0, np.nan, 2, np.nan, 2, 1, -0.0])
    assert_same_bits(found.values, np.array([0, 1, 2, np.nan, np.nan]))
    assert found.counts.tolist() == [2, 1, 2, 1, 1]


@given(seeds, sizes, st.booleans())
def test_consecutive_runs_match_pytorch(seed, size, by_rows):
    rng = np.random.default_rng(seed)
    x = rng.integers(-1, 1, (size, 3)) << 62 if by_rows else hostile(rng, size, np.float64, 0.5)
    expected = torch.unique_consecutive(torch.tensor(x), True, True, 0 if by_rows else None)
    found = unique_consecutive(x)
    for actual, tensor in zip(found, expected, strict=False):
        np.testing.assert_array_equal(actual, tensor.numpy())
    assert_same_bits(found.first, found.counts.cumsum() - found.counts)


def test_rows_of_floats_and_transposed_rows_are_refused():
    with pytest.raises(TypeError, match="unique: x must be integers to have its rows compared"):
        unique(np.ones((2, 3)))
    with pytest.raises(ValueError, match="a row for each entry and at most 65536 columns"):
        unique(np.ones((3, 100_000), int))
