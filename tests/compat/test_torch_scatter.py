"""Beside PyTorch's own reductions. tools/peer_check.py compares with the real library."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch.testing import assert_close

from pointkit.compat import torch_scatter as ours

TORCH_NAMES = {"sum": "sum", "mean": "mean", "min": "amin", "max": "amax", "mul": "prod"}
SHAPES = st.lists(st.integers(0, 4), min_size=1, max_size=4)


def plain(src, index, dim, size, reduce):
    shape = [*src.shape]
    shape[dim] = size
    start = src.new_full(shape, reduce == "mul")
    return start.scatter_reduce(dim, index, src, TORCH_NAMES[reduce], include_self=False)


def assert_same_with_gradients(found, expected, src):
    assert_close(found, expected)
    assert found.is_contiguous()
    assert_close(*(torch.autograd.grad(y.sin().sum(), src)[0] for y in (found, expected)))


@pytest.mark.parametrize("reduce", TORCH_NAMES)
@given(shape=SHAPES, seed=st.integers(0, 2**32))
def test_any_axis_and_any_broadcast_index(reduce, shape, seed):
    rng = np.random.default_rng(seed)
    src, dim = torch.tensor(rng.normal(size=shape), requires_grad=True), seed % len(shape)
    axes = [n if axis == dim or rng.integers(2) else 1 for axis, n in enumerate(shape)]
    index = torch.tensor(rng.integers(0, 3, axes))
    forms = [index, *([index.flatten()] if index.numel() == shape[dim] == axes[dim] > 0 else [])]
    for form in forms:
        found = ours.scatter(src, form, dim - len(shape) * (seed % 2), dim_size=4, reduce=reduce)
        assert_same_with_gradients(found, plain(src, index.expand(shape), dim, 4, reduce), src)


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
@given(shape=SHAPES, seed=st.integers(0, 2**32))
def test_segments_by_bounds_and_by_index(reduce, shape, seed):
    rng = np.random.default_rng(seed)
    src, dim = torch.tensor(rng.normal(size=shape), requires_grad=True), seed % len(shape)
    index = torch.tensor(np.sort(rng.integers(0, 3, shape[: dim + 1])))
    bounds = (index[..., None] < torch.arange(4)).sum(-2)
    full = index.view(*index.shape, *[1] * (len(shape) - dim - 1)).expand(shape)
    for found in (
        ours.segment_coo(src, index, dim_size=3, reduce=reduce),
        ours.segment_csr(src, bounds, reduce=reduce),
    ):
        assert_same_with_gradients(found, plain(src, full, dim, 3, reduce), src)
        assert_close(ours.gather_coo(found, index), found.gather(dim, full))
        assert_close(ours.gather_csr(found, bounds, torch.empty_like(src)), found.gather(dim, full))


def test_places_and_a_given_output(device):
    src, index = torch.tensor([[1, 5, 5, -2]], device=device), torch.tensor([0, 0, 0, 2]).to(device)
    assert [y.tolist() for y in ours.scatter_max(src, index)] == [[[5, 0, -2]], [[1, 4, 3]]]
    out = src.new_tensor([[5, -9, -9]])
    assert ours.scatter_max(src, index, out=out)[1].tolist() == [[4, 4, 3]]
    assert out.tolist() == [[5, -9, -2]]
    assert ours.scatter_mean(-src.to(torch.int8), index).tolist() == [[-4, 0, 2]]
    assert ours.segment_mean_coo(-src[0], index).tolist() == [-3, 0, 2]
    assert [y.tolist() for y in ours.segment_min_csr(src[0], index.new_tensor([1, 3]))] == [
        [5],
        [1],
    ]


def test_composites_are_those_of_each_group():
    src = torch.tensor([[1.0, 1002, 3], [-torch.inf, 1000, 4]]).T.double()
    index, rows = torch.tensor([2, 0, 2]), [0, 2]
    assert_close(ours.scatter_softmax(src, index, 0)[rows], src[rows].softmax(0))
    assert_close(ours.scatter_log_softmax(src, index, 0)[rows], src[rows].log_softmax(0))
    expected = torch.stack([src[1], 0 * src[1], src[rows].logsumexp(0)])
    assert_close(ours.scatter_logsumexp(src, index, 0), expected)
    assert ours.scatter_std(src[:, 0], index).tolist() == pytest.approx([0, 0, 2**0.5])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((torch.tensor([0, -1, 0]),), IndexError, "index has -1"),
        ((torch.tensor([0, 5, 0]), 0, None, 2), IndexError, "index has 5, but the dim_size is 2"),
        ((torch.tensor([0, 1]),), ValueError, "does not broadcast"),
        ((torch.zeros(3),), TypeError, "index must be int32 or int64"),
        ((torch.tensor([0, 1, 0]), 1), IndexError, "dim 1 is no axis"),
    ],
)
def test_errors_name_the_cause(arguments, error, message):
    with pytest.raises(error, match=f"^scatter_sum: .*{message}"):
        ours.scatter_sum(torch.ones(3), *arguments)


def test_results_keep_their_dtype_and_fit_their_output():
    src, index = torch.ones(2, 1).bfloat16(), torch.tensor([0, 0])
    with torch.autocast("cpu"):
        assert ours.scatter_sum(src, index, 0).dtype == torch.bfloat16
    with pytest.raises(TypeError, match="must be real"):
        ours.scatter_sum(src.float() * 1j, index, 0)
    with pytest.raises(ValueError, match=r"out \(1, 3\) must be like src"):
        ours.scatter_sum(src, index, 0, src.new_zeros(1, 3))


@pytest.mark.parametrize("name", ["std", "softmax", "log_softmax", "logsumexp"])
def test_composites_of_half_types_are_computed_in_float32(name):
    src = (30 + torch.arange(100_000).cos() * (1 if name == "std" else 0.05)).half()
    found = getattr(ours, f"scatter_{name}")(src, torch.zeros(len(src), dtype=torch.long))
    exact = getattr(src.double(), name)(0).expand_as(found)
    torch.testing.assert_close(found, exact.half(), rtol=0.01, atol=0)


def test_a_group_of_minus_infinity_is_not_an_empty_one():
    src, index = torch.tensor([-torch.inf, -torch.inf, -2.0]), torch.tensor([0, 0, 2])
    assert ours.scatter_logsumexp(src, index).tolist() == [-torch.inf, 0, -2]


def test_the_deviation_of_a_constant_group_has_torchs_gradient():
    src = torch.tensor([1.0, 2, 5, 5], requires_grad=True)
    found = ours.scatter_std(src, torch.tensor([0, 0, 1, 1])), src.view(2, 2).std(1)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), src) for y in found))


def test_a_mean_into_a_half_tensor_does_not_overflow():
    src, out = torch.full((300,), 400.0).half(), torch.zeros(1).half()
    assert ours.scatter_mean(src, torch.zeros(300).long(), out=out).tolist() == [400]
