import numpy as np
import pytest
from hypothesis import given, strategies as st

from pointkit import adjacent_difference
from support import EDGE_SIZES, FLOATS, HALVES, INDEX_TYPES, assert_same_bits, hostile, seeds
from voxels import oracles

pytestmark = pytest.mark.usefixtures("every_back_end")

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]


def test_flags_run_over_the_flattened_array():
    assert_same_bits(adjacent_difference([[1, 2], [2, 3]]), np.int32([[0, 1], [0, 1]]))


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_compare_by_value(dtype):
    x = np.array([0.0, -0.0, np.nan, np.nan, np.inf, np.inf, 1], dtype)
    assert adjacent_difference(x).tolist() == [0, 0, 1, 1, 1, 0, 1]
    assert adjacent_difference(x[2:]).tolist() == [0, 1, 1, 0, 1]


@pytest.mark.parametrize("dtype", [bool, *INTEGERS, *FLOATS])
@pytest.mark.parametrize("out", INDEX_TYPES)
def test_matches_the_oracle_around_vector_widths(dtype, out):
    rng = np.random.default_rng(0)
    for size in [0, *EDGE_SIZES, 70_001]:
        x = (
            hostile(rng, size, dtype, 0.5)
            if dtype in FLOATS
            else rng.integers(0, 2, size).astype(dtype)
        )
        assert_same_bits(
            adjacent_difference(x, dtype=out), oracles.adjacent_difference(x).astype(out)
        )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_bit_of_an_integer_counts(dtype):
    bits = np.uint64(1) << np.arange(8 * dtype.itemsize, dtype=np.uint64)
    x = np.tile(np.stack([bits, 0 * bits], axis=1).ravel(), 4).astype(dtype)
    assert adjacent_difference(x)[1:].all()


@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_value_beside_itself_and_the_next(dtype):
    x = np.arange(2**16, dtype=np.uint16).repeat(2).view(dtype)
    assert_same_bits(adjacent_difference(x), oracles.adjacent_difference(x))


@given(seeds, st.integers(1, 500))
def test_running_sum_is_the_inverse_of_unique(seed, size):
    keys = np.sort(np.random.default_rng(seed).integers(0, 50, size))
    assert (adjacent_difference(keys).cumsum() == np.unique(keys, return_inverse=True)[1]).all()


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 12])
def test_keeps_odd_shapes(shape):
    assert_same_bits(adjacent_difference(np.ones(shape)), np.zeros(shape, np.int32))
