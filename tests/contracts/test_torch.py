"""Tensors in, tensors out."""

import re

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import pointkit
from contracts import RECORDS
from support import FLOATS, as_tuple, assert_same_bits
from support.tensors import normal, tensor_sample, to_numpy, to_torch


def assert_same_results(actual, expected):
    assert type(actual) is type(expected)
    for one, other in zip(as_tuple(actual), as_tuple(expected), strict=True):
        assert one.is_contiguous()
        assert_same_bits(to_numpy(one), to_numpy(other))


@pytest.mark.parametrize("size", [40, 5000])
@pytest.mark.parametrize("dtype", FLOATS)
def test_tensors_give_the_bits_of_arrays(size, dtype):
    for record in RECORDS:
        arrays = record.arrays(size, dtype)
        for tensor, array in zip(record(*map(to_torch, arrays)), record(*arrays), strict=True):
            assert_same_bits(to_numpy(tensor), np.asarray(array))


def sliced(tensor):
    return tensor.repeat_interleave(2, -1)[..., ::2]


def axes_reversed(tensor):
    axes = list(range(tensor.ndim))[::-1]
    return tensor.permute(axes).contiguous().permute(axes)


def offset(tensor):
    return torch.cat([tensor.flatten()[:1], tensor.flatten()])[1:].view(tensor.shape)


def misaligned(tensor):
    memory = bytearray(b"\0" + to_numpy(tensor).tobytes())
    return (
        torch.frombuffer(memory, dtype=tensor.dtype, offset=1).view(tensor.shape).to(tensor.device)
    )


def lazily_negated(tensor):
    return torch.complex(tensor, -tensor).conj().imag if tensor.is_floating_point() else tensor


@pytest.mark.parametrize("layout", [sliced, axes_reversed, offset, misaligned, lazily_negated])
def test_any_layout_gives_the_packed_result(layout, device):
    for record in RECORDS:
        tensors = tensor_sample(record, 40, device)
        assert_same_results(record(*map(layout, tensors)), record(*tensors))


def test_packed_tensors_are_not_copied():
    for record in RECORDS:
        tensors = tensor_sample(record, 40)
        with torch.profiler.profile() as profile:
            record(*tensors)
        names = {event.name for event in profile.events()}
        assert any(name.startswith(f"pointkit::{record.name}") for name in names)
        assert "aten::copy_" not in names


def test_counts_may_be_lists_arrays_or_tensors(device):
    x, y = normal(7, 3, device=device), normal(9, 3, device=device)
    counts = torch.tensor([3, 4], device=device), torch.tensor([8, 1], device=device)
    expected = pointkit.chamfer_distance(x, y, x_counts=counts[0], y_counts=counts[1])
    for form in (list, tuple, np.int32, torch.tensor, lambda c: np.array(c[::-1])[::-1]):
        found = pointkit.chamfer_distance(x, y, x_counts=form([3, 4]), y_counts=form([8, 1]))
        assert_same_results(found, expected)
    assert pointkit.chamfer_loss(x[:0], y[:0], x_counts=[], y_counts=[]) == 0
    on_arrays = pointkit.chamfer_loss(
        np.ones((1, 2, 3)), np.ones((1, 2, 3)), x_counts=torch.tensor([1])
    )
    assert isinstance(on_arrays, np.float64)


def test_masked_counts_are_refused():
    with pytest.raises(TypeError, match="counts is a masked array"):
        pointkit.farthest_point_sample(torch.ones(3, 2), 1, counts=np.ma.masked_equal([2, 1], 1))


def test_index_dtypes_may_be_pytorchs(device):
    x = normal(4, 3, device=device)
    for dtype in (torch.int32, torch.int64):
        assert pointkit.chamfer_distance(x, x, index_dtype=dtype).idx1.dtype == dtype
        assert pointkit.adjacent_difference(x, dtype=dtype).dtype == dtype


P, ROWS = torch.ones(4, 3), torch.zeros(4, dtype=torch.int64)


@pytest.mark.parametrize(
    ("x", "y", "options", "error", "message"),
    [
        (P, P.numpy(), {}, TypeError, "y must be a torch tensor, as x is, but is ndarray"),
        (P.numpy(), P, {}, TypeError, "y is a torch tensor, but x is not"),
        ([P, P], [P, P], {}, TypeError, "x is a list of tensors"),
        (P, P.to("meta"), {}, ValueError, "y is on meta, but x is on cpu"),
        (P, P.to_sparse(), {}, TypeError, "y must be dense"),
        (P, P.cfloat(), {}, TypeError, "y has the unsupported dtype torch.complex64"),
        (P, P.long(), {}, TypeError, "y must be float16, bfloat16, float32 or float64"),
        (P, P[:, :2], {}, ValueError, "x and y must have the same rank"),
        (P[None], P[None], {"x_counts": "4"}, TypeError, "x_counts must be a list or array"),
        (P[None], P[None], {"x_counts": [5]}, ValueError, "x_counts must be from 0 to the 4"),
    ],
)
def test_errors_name_their_cause(x, y, options, error, message):
    with pytest.raises(error, match=re.escape(f"chamfer_loss: {message}")):
        pointkit.chamfer_loss(x, y, **options)


@pytest.mark.parametrize("rows", [2**50, 2**62])
def test_a_result_too_large_for_memory_is_an_error(rows):
    with pytest.raises(MemoryError, match="coalesce_sparse: no room"):
        pointkit.coalesce_sparse(rows, ROWS, ROWS[:, None], P)


def test_the_default_device_does_not_move_results():
    with torch.device("meta"):
        assert pointkit.stack_group_points(P, [4], ROWS[:, None], [4]).sum() == 12


def test_a_large_result_can_be_changed_in_place(device):
    features = normal(4, 64, device=device)
    indices = torch.zeros(2000, 2, dtype=torch.int32, device=device)
    pointkit.stack_group_points(features, [4], indices, [2000]).mul_(2).sum().backward()
    assert features.grad[:, 0].tolist() == [8000, 0, 0, 0]


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_under_autocast_features_stay_half_and_distances_and_sums_do_not(half, device):
    ones = torch.ones(5001, 1, dtype=half, device=device, requires_grad=True)
    rows = torch.zeros(5001, dtype=torch.int64, device=device)
    with torch.autocast(device, dtype=half):
        assert pointkit.stack_group_points(ones, [5001], rows[:, None], [5001]).dtype == half
        assert pointkit.adaptive_max_pool3d(ones[None, None], 1).values.dtype == half
        assert pointkit.chamfer_distance(ones, ones).dist1.dtype == torch.float32
        assert pointkit.chamfer_loss(ones, ones * 513).item() > torch.finfo(torch.float16).max
        total = pointkit.coalesce_sparse(1, rows, rows[:, None], ones).values
    assert total.item() == 5001
    total.backward()
    assert ones.grad.dtype == half
    assert pointkit.coalesce_sparse(1, rows, rows[:, None], ones).values.dtype == half


@pytest.mark.parametrize("output_size", [2, (3, None, 5), [1, 1, 1]])
def test_the_pooling_module_replaces_pytorchs(output_size, device):
    x = normal(2, 3, 5, 6, 7, device=device).to(memory_format=torch.channels_last_3d)
    ours = pointkit.torch.AdaptiveMaxPool3d(output_size, return_indices=True)
    theirs = torch.nn.AdaptiveMaxPool3d(output_size, return_indices=True)
    assert repr(ours) == repr(theirs)
    torch.testing.assert_close(ours(x), theirs(x), rtol=0, atol=0)
    values = pointkit.torch.AdaptiveMaxPool3d(output_size)(x)
    gradients = [torch.autograd.grad(pooled.sum(), x) for pooled in (values, theirs(x)[0])]
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


def test_the_loss_module_passes_on_its_options():
    x, y = normal(2, 5, 3), normal(2, 6, 3)
    options = {"squared": False, "directions": "mean", "reduction": "none"}
    expected = pointkit.chamfer_loss(x, y, y_counts=[2, 3], **options)
    assert torch.equal(pointkit.torch.ChamferLoss(**options)(x, y, y_counts=[2, 3]), expected)


def test_channels_last_pooling_copies_nothing(device, monkeypatch):
    x, grad = (
        normal(2, 9, *size, device=device).detach().to(memory_format=torch.channels_last_3d)
        for size in ((4, 5, 6), (2, 2, 2))
    )
    x.requires_grad_()
    expected = torch.nn.functional.adaptive_max_pool3d(x, 2)
    monkeypatch.setattr(torch.Tensor, "clone", None)
    found = pointkit.adaptive_max_pool3d(x, 2).values
    gradients = [torch.autograd.grad(y, x, grad)[0] for y in (found, expected)]
    monkeypatch.undo()
    assert found.is_contiguous()
    assert torch.equal(found, expected)
    torch.testing.assert_close(*gradients)


def test_lazy_negation_counts_and_whoever_watches_sees_the_operator():
    x = torch.arange(12.0).view(4, 3)
    plain = pointkit.knn(x, -x, 2)
    torch.testing.assert_close(pointkit.knn(x, torch._neg_view(x), 2), plain, rtol=0, atol=0)
    with torch.profiler.profile() as profile:
        torch.testing.assert_close(pointkit.knn(x, -x, 2), plain, rtol=0, atol=0)
    assert "pointkit::knn" in {event.name for event in profile.events()}
    traced = make_fx(lambda y: pointkit.knn(y, y, 2))(x)
    assert torch.ops.pointkit.knn.default in {node.target for node in traced.graph.nodes}
