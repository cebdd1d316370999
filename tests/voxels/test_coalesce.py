import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

from pointkit import coalesce
from support import EDGE_SIZES, FLOATS, assert_same_bits, hostile, index_types, seeds
from voxels import oracles

pytestmark = pytest.mark.usefixtures("every_back_end")


@given(
    seeds,
    st.sampled_from([*FLOATS, np.int32, np.int64]),
    st.sampled_from(["sum", "mean", "max", "min"]),
    st.sampled_from([0, *EDGE_SIZES]),
    st.sampled_from([(), (0,), (3,), (4,), (2, 9)]),
    index_types,
    index_types,
)
def test_matches_numpy(seed, dtype, reduce, size, trailing, given_type, index_dtype):
    rng = np.random.default_rng(seed)
    is_float = dtype in FLOATS
    reduce = "sum" if reduce == "mean" and not is_float else reduce
    indices = (rng.integers(-2, 1, (size, rng.integers(1, 5))) << rng.integers(31)).astype(
        given_type
    )
    values = hostile(rng, (size, *trailing), dtype, 0.05 * is_float)
    rows, inverse = np.unique(indices, return_inverse=True, axis=0)
    found = coalesce(indices, values, reduce=reduce, index_dtype=index_dtype)
    assert_same_bits(found.indices, rows.astype(index_dtype))
    assert_same_bits(found.inverse, inverse.ravel().astype(index_dtype))
    assert_same_bits(found.values, oracles.merged_rows(found.inverse, values, reduce))


@pytest.mark.parametrize("extents", [(1,), (33,), (500, 1, 300), (512, 512), (513, 512)])
@pytest.mark.parametrize("corner", [-7, 2**62])
def test_sums_match_on_both_sides_of_the_density_that_needs_no_sort(extents, corner):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, extents, (2**16, len(extents)))
    values = rng.normal(size=(2**16, 3)).astype(np.float32)
    keys = np.ravel_multi_index(cells.T, extents)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    found = coalesce(cells + corner, values)
    assert_same_bits(found.indices, cells[first] + corner)
    assert_same_bits(found.inverse, inverse)
    assert_same_bits(found.values, oracles.merged_rows(inverse, values, "sum"))


def test_coordinates_wider_than_a_key_stay_apart():
    found = coalesce(np.repeat([[999_999], [5], [999_999]], 4, axis=1), [1, 2, 3])
    assert (found.indices.tolist(), found.values.tolist()) == ([[5] * 4, [999_999] * 4], [2, 4])


def test_entries_that_cancel_stay():
    assert coalesce([[1], [1]], [2.0, -2.0]).values.tolist() == [0]


@pytest.mark.parametrize(
    ("values", "total"),
    [(np.ones(5000, np.float16), 5000), (np.float32([2**24] + [1] * 1000), 16_778_216)],
)
def test_sums_are_made_in_a_wider_type(values, total):
    assert coalesce(np.zeros((len(values), 1), int), values).values.tolist() == [total]


@pytest.mark.parametrize(
    ("indices", "values", "options", "error", "message"),
    [
        ([[0]], [1], {"reduce": "mean"}, TypeError, "values must be floats for a mean"),
        ([[0]], [1], {"reduce": "amax"}, ValueError, "reduce must be one of 'sum', 'mean', 'max'"),
        ([[0, 1, 2]], [1, 2, 3], {}, ValueError, "but have shapes (1, 3) and (3,)"),
        (
            [[0], [2**31]],
            [1, 2],
            {"index_dtype": "int32"},
            ValueError,
            "indices[1, 0] is 2147483648",
        ),
    ],
)
def test_errors_name_their_cause(indices, values, options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        coalesce(indices, values, **options)
