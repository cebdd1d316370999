import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch.autograd import gradcheck, gradgradcheck

import pointkit
from pointkit import scatter
from support import (
    EDGE_SIZES,
    FLOATS,
    HALVES,
    as_tuple,
    assert_same_bits,
    assert_same_sums,
    hostile,
    seeds,
)
from support.tensors import normal
from voxels import oracles

REDUCTIONS = ["sum", "mean", "max", "min"]


def assert_matches(values, idx, size, reduce, **options):
    has_winners = reduce in ("max", "min")
    found = scatter(values, idx, size, reduce=reduce, return_winners=has_winners, **options)
    for pair in zip(as_tuple(found), oracles.scatter(values, idx, size, reduce), strict=True):
        (assert_same_bits if has_winners else assert_same_sums)(*pair)


@pytest.mark.usefixtures("every_back_end")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
class TestOnEveryBackEnd:
    @given(seeds, st.sampled_from(REDUCTIONS), st.sampled_from(EDGE_SIZES), st.booleans())
    def test_matches_a_plain_loop(self, seed, reduce, width, is_sorted):
        rng = np.random.default_rng(seed)
        idx = rng.integers(-1, 20, 50)
        values = hostile(rng, (50, width), FLOATS[seed % 4], 0.03)
        assert_matches(values, np.sort(idx) if is_sorted else idx, 20, reduce, is_sorted=is_sorted)

    @pytest.mark.parametrize("reduce", REDUCTIONS)
    @pytest.mark.parametrize("width", [3, 40])
    def test_work_that_threads_share_by_rows_and_by_columns(self, reduce, width):
        rng = np.random.default_rng(0)
        values = hostile(rng, (40_000, width), np.float32, 0)
        assert_matches(values, rng.integers(-1, 300, 40_000), 310, reduce)

    @pytest.mark.parametrize("reduce", ["sum", "max", "min"])
    def test_integers_keep_every_bit(self, reduce):
        values = np.random.default_rng(0).integers(-9, 9, (30, 2, 3)) + 2**55
        assert_matches(values, np.arange(30) % 4, 5, reduce)

    def test_a_negative_maximum_is_not_lost_to_zero_and_an_empty_row_has_no_winner(self):
        y, winners = scatter([-1.0, -2, -3], [0, 2, 0], 3, reduce="max", return_winners=True)
        assert (y.tolist(), winners.tolist()) == ([-1, 0, -2], [0, -1, 1])

    @pytest.mark.parametrize("dtype", HALVES)
    def test_halves_add_up_in_a_wider_type(self, dtype):
        assert scatter(np.ones(5120, dtype), np.zeros(5120, int), 1) == 5120

    def test_float32_adds_up_in_float64(self):
        assert scatter(np.float32([2**24, *[1] * 1000]), np.zeros(1001, int), 1) == 16_778_216


@pytest.mark.parametrize(
    ("idx", "options", "error", "message"),
    [
        ([0, 2], {}, IndexError, r"idx\[1\] is 2, but the result \(size\) has 2 rows"),
        ([1, 0], {"is_sorted": True}, ValueError, r"idx\[0\] is 1 and idx\[1\] is 0"),
        ([0], {}, ValueError, "a row for each of the 1 entries"),
        ([0, 0], {"return_winners": True}, ValueError, "only 'max' and 'min' have winners"),
        ([0, 0], {"reduce": "mean"}, TypeError, "floats for a mean"),
    ],
)
def test_errors_name_their_cause(idx, options, error, message):
    with pytest.raises(error, match=f"^scatter: .*{message}"):
        scatter([1, 2], idx, 2, **options)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_first_and_second_derivatives(reduce, device):
    idx = torch.tensor([2, -1, 0, 2, 2], device=device)
    for check in (gradcheck, gradgradcheck):
        assert check(lambda v: scatter(v, idx, 4, reduce=reduce), normal(5, 2, 3, device=device))


def test_the_first_of_equal_maxima_takes_the_gradient(device):
    values = torch.ones(3, device=device, requires_grad=True)
    scatter(values, torch.tensor([1, 1, 1], device=device), 2, reduce="max").sum().backward()
    assert values.grad.tolist() == [1, 0, 0]


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_the_gradient_takes_the_inverse_of_a_padded_batch(reduce):
    points, features = np.random.default_rng(0).random((2, 2, 6, 3))
    voxels = pointkit.voxelize(points, 0.5, features=features, reduce=reduce)
    grad = pointkit.scatter_grad(voxels.features, voxels.inverse, reduce=reduce, values=features)
    # Each reduction is homogeneous, so Euler's theorem holds.
    assert (grad * features).sum() == pytest.approx(np.square(voxels.features).sum())
