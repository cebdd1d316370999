import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from pointkit import adaptive_max_pool3d, adaptive_max_pool3d_grad
from support import (
    EDGE_SIZES,
    FLOATS,
    HALVES,
    assert_same_bits,
    floats,
    hostile,
    index_types,
    seeds,
)
from support.oracles import scatter_add, sum_dtype

pytestmark = pytest.mark.usefixtures("every_back_end")


def check_both_ways(x, output_size, index_type=np.int64):
    with np.errstate(invalid="ignore"):
        wide = torch.from_numpy(x.astype(np.float64))
    values, indices = torch.nn.functional.adaptive_max_pool3d(wide, output_size, True)
    pooled = adaptive_max_pool3d(x, output_size, index_dtype=index_type)
    assert_same_bits(pooled.indices, indices.numpy().astype(index_type))
    assert_same_bits(pooled.values, values.numpy().astype(x.dtype))

    grad = np.random.default_rng(0).normal(size=values.shape).astype(x.dtype)
    volume_starts = np.arange(0, x.size, np.prod(x.shape[-3:])).reshape(*x.shape[:-3], 1, 1, 1)
    rows = (pooled.indices + volume_starts).ravel()
    expected = scatter_add(rows, grad.ravel(), x.size, sum_dtype(x))
    assert_same_bits(
        adaptive_max_pool3d_grad(grad, pooled.indices, x.shape), expected.reshape(x.shape)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_gradient_large_enough_to_bypass_the_cache(dtype):
    check_both_ways(np.random.default_rng(0).random((47, 31, 53, 59)).astype(dtype), (7, 13, 17))


def pool_line(values, size, dtype):
    pooled = adaptive_max_pool3d(np.array(values, dtype).reshape(1, 1, 1, -1), (1, 1, size))
    return pooled.values.ravel(), pooled.indices.ravel().tolist()


@pytest.mark.parametrize("dtype", FLOATS)
class TestSelection:
    def test_first_of_equal_maxima_wins(self, dtype):
        assert pool_line([1, 5, 2, 5, 0], 3, dtype)[1] == [1, 1, 3]

    def test_last_nan_in_a_window_wins(self, dtype):
        assert pool_line([np.nan, 5, np.nan, 9], 1, dtype)[1] == [2]
        assert pool_line([np.nan] * 1500 + [9] * 1500, 1, dtype)[1] == [1499]

    @pytest.mark.parametrize("window", [2, 100])
    def test_window_of_minus_infinity_gives_its_first_index(self, dtype, window):
        assert pool_line([-np.inf] * window * 200, 200, dtype)[1] == list(
            range(0, window * 200, window)
        )

    @pytest.mark.parametrize("window", [2, 100])
    def test_the_earlier_zero_keeps_its_sign(self, dtype, window):
        values, _ = pool_line(([-0.0] + [0.0] * (window - 1)) * 200, 200, dtype)
        assert_same_bits(values, np.full(200, -0.0).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_matches_pytorch_around_vector_and_tile_widths(dtype):
    rng = np.random.default_rng(0)
    for width in [*EDGE_SIZES, 47, 48, 95, 300, 1030]:
        x = rng.integers(-20, 20, (3, 4, 5, width)).astype(dtype)
        for output_width in {1, 2, 3, width // 2 + 1, width, 2 * width + 1}:
            check_both_ways(x, (3, 2, output_width))
        check_both_ways(x, (2, 1, 1))
        check_both_ways(x, 1)


sizes = st.integers(1, 12) | st.sampled_from(EDGE_SIZES[:-3])


@given(
    seeds,
    st.tuples(st.integers(1, 3), st.integers(1, 9), sizes, sizes),
    st.tuples(*[st.none() | st.integers(1, 14)] * 3),
    floats,
    index_types,
    st.sampled_from([0, 0.002, 0.3]),
)
def test_any_shape_with_ties_and_nan(seed, shape, output_size, dtype, index_type, share):
    x = hostile(np.random.default_rng(seed), (2, *shape), dtype, share)
    check_both_ways(x, output_size, index_type)


@pytest.mark.parametrize("output_size", [(16, 28, 28), 7, 1])
def test_volumes_split_among_threads(output_size):
    x = np.random.default_rng(0).normal(size=(1, 3, 32, 56, 56)).astype(np.float32)
    check_both_ways(x, output_size)
    check_both_ways(x[0, :1], output_size)


@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_value_passes_through(dtype):
    x = np.arange(2**16, dtype=np.uint16).reshape(1, 16, 64, 64)
    assert (adaptive_max_pool3d(x.view(dtype), (None,) * 3).values.view(np.uint16) == x).all()


@pytest.mark.parametrize("dtype", HALVES)
def test_half_gradients_add_up_in_float32(dtype):
    shape = (1, 10, 10, 50)
    grad = adaptive_max_pool3d_grad(np.ones(shape, dtype), np.zeros(shape, int), (1, 1, 1, 1))
    assert_same_bits(grad.ravel(), np.array([5000]).astype(dtype))


def test_empty_batches_and_outputs():
    assert adaptive_max_pool3d(np.ones((0, 2, 3, 3, 3)), 2).values.shape == (0, 2, 2, 2, 2)
    pooled = adaptive_max_pool3d(np.ones((2, 3, 3, 3)), (2, 0, 2))
    assert pooled.indices.shape == (2, 2, 0, 2)
    assert_same_bits(adaptive_max_pool3d_grad(*pooled, (2, 3, 3, 3)), np.zeros((2, 3, 3, 3)))


def test_only_indices_inside_their_window_count():
    shape = (1, 4, 5, 7)
    window = np.arange(140).reshape(shape)[0, 2:4, 1:4, 2:5]
    for index in [*range(-3, 143), 2**32 + int(window.min()), -(2**63)]:
        indices = np.full((1, 2, 3, 3), -1)
        indices[0, 1, 1, 1] = index
        arguments = (np.ones(indices.shape), indices, shape)
        grad = adaptive_max_pool3d_grad(*arguments, check_indices=False)
        assert np.flatnonzero(grad).tolist() == ([index] if index in window else [])
        if index != -1 and index not in window:
            message = rf"indices\[0, 1, 1, 1\] is {index}, .* window \[2:4, 1:4, 2:5\]"
            with pytest.raises(IndexError, match=message):
                adaptive_max_pool3d_grad(*arguments)


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, -4, -1).copy(), -1, -4)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("channels", [8, 9, 17, 32, 67, 130])
def test_channels_last_give_the_same_packed_results(dtype, channels):
    rng = np.random.default_rng(channels)
    for batch, oddness, output in (((2,), 0, (3, 5, 6)), ((), 0.02, (2, 1, 1)), ((1,), 0.3, 5)):
        x = hostile(rng, (*batch, channels, 5, 9, 11), dtype, oddness)
        expected = adaptive_max_pool3d(x, output)
        for one, other in zip(adaptive_max_pool3d(channels_last(x), output), expected, strict=True):
            assert one.flags.c_contiguous
            assert_same_bits(one, other)
        grad = rng.normal(size=expected.values.shape).astype(dtype)
        assert_same_bits(
            adaptive_max_pool3d_grad(channels_last(grad), expected.indices, x.shape),
            adaptive_max_pool3d_grad(grad, expected.indices, x.shape),
        )


@pytest.mark.parametrize("dtype", HALVES)
def test_with_channels_last_a_nan_keeps_its_sign_and_payload(dtype):
    bits = np.arange(0xFFC0, 0xFFE0, dtype=np.uint16).reshape(16, 1, 1, 2)
    values = adaptive_max_pool3d(channels_last(bits.view(dtype)), 1).values
    assert values.view(np.uint16).ravel().tolist() == bits[..., 1].ravel().tolist()
