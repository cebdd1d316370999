import numpy as np
import pytest
from hypothesis import given, strategies as st

from gather import oracles
from pointkit import stack_group_points, stack_group_points_grad
from support import (
    EDGE_SIZES,
    FLOATS,
    HALVES,
    assert_same_bits,
    assert_same_sums,
    floats,
    hostile,
    index_types,
    seeds,
)

pytestmark = pytest.mark.usefixtures("every_back_end")


def check_both_ways(rng, clouds, channels, slots, dtype, index_type=np.int64):
    feature_counts, index_counts = np.array(clouds, index_type).reshape(-1, 2).T
    limits = np.repeat(feature_counts, index_counts)[:, None]
    indices = rng.integers(-1, limits, (len(limits), slots)).astype(index_type)
    features = hostile(rng, (feature_counts.sum(), channels), dtype)
    layout = (feature_counts, indices, index_counts)
    y = stack_group_points(features, *layout)
    assert_same_bits(y, oracles.stack_group_points(features, *layout))
    grad_y = rng.normal(size=y.shape).astype(dtype)
    assert_same_sums(
        stack_group_points_grad(grad_y, *layout, len(features)),
        oracles.stack_group_points_grad(grad_y, *layout),
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_matches_the_oracle_around_tile_widths(dtype):
    rng = np.random.default_rng(0)
    for channels in EDGE_SIZES:
        for slots in EDGE_SIZES:
            check_both_ways(rng, [(9, 2), (0, 1), (4, 0), (30, 2)], channels, slots, dtype)


@pytest.mark.parametrize(
    ("centres", "channels", "slots"), [(3, 1100, 40), (2, 5, 2500), (3000, 67, 16), (9000, 3, 16)]
)
def test_groups_larger_than_a_tile_or_a_task(centres, channels, slots):
    check_both_ways(np.random.default_rng(0), [(500, centres)], channels, slots, np.float32)


@given(
    seeds,
    st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=5),
    st.integers(0, 40),
    st.integers(0, 40),
    floats,
    index_types,
)
def test_any_batch(seed, clouds, channels, slots, dtype, index_type):
    check_both_ways(np.random.default_rng(seed), clouds, channels, slots, dtype, index_type)


def test_int64_indices_give_the_result_of_int32():
    features = np.arange(12.0).reshape(6, 2)
    for index_type in (np.int32, np.int64):
        y = stack_group_points(features, [3, 3], np.array([[2, 0], [1, -1]], index_type), [1, 1])
        assert y.tolist() == [[[4, 0], [5, 1]], [[8, 0], [9, 0]]]


def test_centres_of_an_empty_cloud_gather_zeros():
    y = stack_group_points(np.ones((0, 4)), [0], np.full((2000, 16), -1), [2000])
    assert_same_bits(y, np.zeros((2000, 4, 16)))


@pytest.mark.parametrize("dtype", HALVES)
def test_half_gradients_add_up_in_float32(dtype):
    grad = stack_group_points_grad(
        np.ones((1000, 1, 5), dtype), [1], np.zeros((1000, 5), int), [1000], 1
    )
    assert_same_bits(grad, np.array([[5000]]).astype(dtype))


@pytest.mark.parametrize("bad", [3, -2, 2**40, -(2**63)])
def test_a_bad_index_is_named_or_counts_as_none(bad):
    layout = ([3, 3], np.array([[0, 1], [2, bad]]), [1, 1])
    features, grad_y = np.ones((6, 1)), np.ones((2, 1, 2))
    message = rf"indices\[1, 1\] is {bad}, but cloud 1 of features has 3 rows"
    with pytest.raises(IndexError, match=message):
        stack_group_points(features, *layout)
    with pytest.raises(IndexError, match=message):
        stack_group_points_grad(grad_y, *layout, 6)
    assert stack_group_points(features, *layout, check_indices=False).ravel().tolist() == [
        1,
        1,
        1,
        0,
    ]
    grad = stack_group_points_grad(grad_y, *layout, 6, check_indices=False)
    assert grad.ravel().tolist() == [1, 1, 0, 0, 0, 1]


def test_the_first_of_many_bad_indices_is_named():
    indices = np.zeros((50_000, 4), np.int32)
    indices[[20_001, 30_000, 49_999], 2] = 7
    with pytest.raises(IndexError, match=r"indices\[20001, 2\] is 7"):
        stack_group_points(np.ones((7, 1)), [7], indices, [50_000])
