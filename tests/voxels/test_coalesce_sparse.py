import numpy as np
import pytest
from hypothesis import given, strategies as st

from pointkit import coalesce_sparse
from support import (
    EDGE_SIZES,
    FLOATS,
    HALVES,
    INDEX_TYPES,
    assert_same_bits,
    assert_same_sums,
    hostile,
    index_types,
    seeds,
)
from voxels import oracles

pytestmark = pytest.mark.usefixtures("every_back_end")

VALUE_TYPES = FLOATS + INDEX_TYPES


def check(row_count, rows, indices, values):
    expected = oracles.coalesce_sparse(row_count, rows, indices, values)
    for index_dtype in INDEX_TYPES:
        merged = coalesce_sparse(row_count, rows, indices, values, index_dtype=index_dtype)
        assert_same_bits(merged.indices, expected[0].astype(index_dtype))
        assert_same_sums(merged.values, expected[1])


def total(values):
    """The sum of all of `values`, in one row."""
    return coalesce_sparse(
        1, np.zeros(len(values), int), np.zeros((len(values), 1), int), values
    ).values


@pytest.mark.parametrize("dtype", VALUE_TYPES)
def test_matches_the_oracle_around_vector_widths(dtype):
    rng = np.random.default_rng(0)
    for count, width in [*((60, width) for width in EDGE_SIZES), (30_000, 4), (5000, 70)]:
        rows = rng.integers(-1, count // 3, count)
        values = (100 * rng.normal(size=(count, width))).astype(dtype)
        check(count // 3, rows, rng.integers(-9, 9, (count, 3)), values)


@given(
    seeds,
    st.integers(0, 50),
    st.integers(0, 12),
    st.integers(0, 5),
    st.lists(st.integers(0, 4), max_size=3),
    st.sampled_from(FLOATS),
    index_types,
    index_types,
)
def test_any_shape(seed, count, row_count, axes, trailing, dtype, row_type, index_type):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-1, row_count, count).astype(row_type)
    indices = rng.integers(-9, 9, (count, axes)).astype(index_type)
    check(row_count, rows, indices, hostile(rng, (count, *trailing), dtype))


def test_first_entry_gives_the_coordinates_and_an_unused_row_has_none():
    merged = coalesce_sparse(3, [2, -1, 2, 0], [[1, 2], [7, 7], [3, 4], [0, 3]], [10.0, 1, -10, 20])
    assert merged.indices.tolist() == [[0, 3], [-1, -1], [1, 2]]
    assert merged.values.tolist() == [20, 0, 0]


def test_wide_coordinates_are_kept_apart():
    merged = coalesce_sparse(2, [1, 0, 1], [[999_999] * 4, [5] * 4, [999_999] * 4], [1.0, 2.0, 3.0])
    assert merged.indices.tolist() == [[5] * 4, [999_999] * 4]
    assert merged.values.tolist() == [2, 4]


def test_float32_adds_up_in_float64():
    assert total(np.float32([16_777_216] + [1] * 1000)) == 16_778_216


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_add_up_in_float32(dtype):
    assert_same_bits(total(np.ones(5000, dtype)), np.array([5000]).astype(dtype))


@pytest.mark.parametrize("dtype", HALVES)
def test_sums_of_every_half_value_round_to_nearest_even(dtype):
    every = np.arange(2**16, dtype=np.uint16)
    for other in (every * 0, every, np.roll(every, 1), np.roll(every, 1500)):
        check(1, np.zeros(2, int), np.zeros((2, 1), int), np.stack([every, other]).view(dtype))


@pytest.mark.parametrize("dtype", INDEX_TYPES)
def test_integer_sums_wrap(dtype):
    limits = np.iinfo(dtype)
    assert (total(np.array([[limits.max] * 19, [1] * 19], dtype)) == limits.min).all()


@pytest.mark.parametrize("bad", [2, -2, 2**32])
def test_a_bad_row_is_named_or_skipped(bad):
    arguments = (2, [0, bad], [[1], [2]], [1.0, 2.0])
    with pytest.raises(IndexError, match=rf"unique_indices\[1\] is {bad}, .* has 2 rows"):
        coalesce_sparse(*arguments)
    assert coalesce_sparse(*arguments, check_indices=False).values.tolist() == [1, 0]


def test_a_coordinate_that_does_not_fit_is_an_error():
    with pytest.raises(
        ValueError, match=r"indices\[0, 1\] is 2147483648, which does not fit int32"
    ):
        coalesce_sparse(1, [0], [[0, 2**31]], [1.0], index_dtype=np.int32)
