from functools import partial

import pytest
import torch
from hypothesis import given, strategies as st
from torch.autograd import gradcheck
from torch.utils._python_dispatch import TorchDispatchMode

import pointkit
from support.derivatives import assert_has_every_derivative, assert_maps_like_a_loop
from support.tensors import normal

pytestmark = pytest.mark.usefixtures("deterministic")

FORMS = {
    "single": ((5, 3), (7, 3), {}),
    "batch": ((2, 5, 2), (2, 4, 2), {}),
    "padded": ((3, 5, 3), (3, 4, 3), {"x_counts": [4, 0, 5], "y_counts": [4, 2, 1]}),
    "stacked": ((6, 4), (7, 4), {"x_counts": [4, 0, 2], "y_counts": [1, 3, 3]}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize(
    ("directions", "reduction"), [("sum", "mean"), ("mean", "none"), ("x_to_y", "sum")]
)
def test_the_loss_agrees_with_finite_differences(form, squared, directions, reduction, device):
    *shapes, counts = FORMS[form]
    options = {"squared": squared, "directions": directions, "reduction": reduction, **counts}
    clouds = [normal(*shape, device=device) for shape in shapes]
    loss = partial(pointkit.chamfer_loss, **options)
    assert gradcheck(loss, clouds)
    assert_has_every_derivative(loss, clouds)
    assert_maps_like_a_loop(loss, clouds)


@pytest.mark.parametrize("form", FORMS)
def test_distances_agree_with_finite_differences(form, device):
    *shapes, counts = FORMS[form]

    def distances(x, y):
        found = pointkit.chamfer_distance(x, y, **counts)
        return [dist.where(dist.isfinite(), 0) for dist in found[:2]]

    assert gradcheck(distances, [normal(*shape, device=device) for shape in shapes])


@given(st.integers(1, 3), st.integers(1, 70), st.integers(71, 140), st.integers(1, 5))
def test_the_loss_has_the_gradient_of_a_distance_table(device, batch, n, m, dims):
    x, y = normal(batch, n, dims, device=device), normal(batch, m, dims, device=device)
    table = (x[:, :, None] - y[:, None]).square().sum(-1)
    expected = torch.autograd.grad(table.amin(1).mean() + table.amin(2).mean(), (x, y))
    torch.testing.assert_close(torch.autograd.grad(pointkit.chamfer_loss(x, y), (x, y)), expected)


@pytest.mark.parametrize(
    "loss", [pointkit.chamfer_loss, lambda x, y: pointkit.chamfer_distance(x, y).dist2.sum()]
)
class TestChamfer:
    def test_a_gradient_that_nobody_asked_for_is_not_computed(self, loss, device):
        shapes = []

        class Watch(TorchDispatchMode):
            def __torch_dispatch__(self, function, types, args=(), kwargs=None):
                results = function(*args, **(kwargs or {}))
                if function.namespace == "pointkit":
                    shapes.extend(result.shape for result in results)
                return results

        value = loss(normal(5, 3, device=device), normal(6, 3, device=device).detach())
        with Watch():
            value.backward()
        assert shapes == [(5, 3), (0,)]

    def test_only_a_point_that_is_not_finite_gets_a_nan_gradient(self, loss, device):
        x, y = normal(5, 3, device=device), normal(6, 3, device=device)
        spoiled = torch.cat([x, torch.tensor([[0, torch.inf, 0]], device=device)])
        grad_x, grad_y = torch.autograd.grad(loss(spoiled, y), (spoiled, y))
        assert grad_x[-1].isnan().all()
        assert grad_x[:-1].isfinite().all()
        assert grad_y.isfinite().all()

    def test_each_gradient_has_its_clouds_dtype(self, loss, device):
        x = normal(5, 3, device=device, dtype=torch.bfloat16)
        y = normal(6, 3, device=device, dtype=torch.float32)
        wide = x.float()
        expected = torch.autograd.grad(loss(wide, y), (wide, y))
        found = torch.autograd.grad(loss(x, y), (x, y))
        torch.testing.assert_close(found, (expected[0].bfloat16(), expected[1]), rtol=0, atol=0)

    def test_changing_a_cloud_before_the_backward_pass_is_an_error(self, loss):
        y = torch.ones(6, 3)
        value = loss(normal(5, 3), y)
        y += 1
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            value.backward()


def test_distances_can_be_masked_in_place(device):
    x = normal(5, 3, device=device)
    distances = pointkit.chamfer_distance(x, normal(6, 3, device=device)).dist1
    distances[3:] = 0
    distances.sum().backward()
    assert x.grad.any(1).tolist() == [True, True, True, False, False]


def test_plain_distance_has_no_gradient_where_it_is_zero(device):
    x = normal(5, 3, device=device)
    pointkit.chamfer_loss(x, x.detach(), squared=False).backward()
    assert not x.grad.any()
