import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import pointkit
from support.tensors import normal

pytestmark = pytest.mark.usefixtures("deterministic")


def linear_operators(device):
    table = torch.tensor([[1, 0], [-1, 1], [2, 9]], device=device)
    rows = torch.tensor([2, -1, 0, 2, 7], device=device)
    pooled = torch.tensor([[[[0, -1], [12, 2]]], [[[1, -9], [4, 5]]]], device=device)
    unchecked = {"check_indices": False}
    return [
        (lambda f: pointkit.stack_group_points(f, [2, 3], table, [2, 1], **unchecked), (5, 3)),
        (lambda x: pointkit.adaptive_max_pool3d(x, (2, 3, 2)).values, (2, 3, 2, 5)),
        (
            lambda g: pointkit.adaptive_max_pool3d_grad(g, pooled, (2, 2, 2, 3), **unchecked),
            (2, 1, 2, 2),
        ),
        (lambda v: pointkit.coalesce_sparse(4, rows, rows[:, None], v, **unchecked).values, (5,)),
        (
            lambda v: pointkit.coalesce_sparse(4, rows, rows[:, None], v, **unchecked).values,
            (5, 2, 3),
        ),
    ]


def test_first_and_second_derivatives_of_the_linear_operators(device):
    for function, shape in linear_operators(device):
        assert gradcheck(function, normal(*shape, device=device), check_batched_grad=True)
        assert gradgradcheck(function, normal(*shape, device=device))


def test_empty_inputs_have_empty_or_zero_gradients(device):
    x, y = normal(2, 0, 3, device=device), normal(2, 4, 3, device=device)
    values, rows = normal(0, 2, device=device), torch.zeros(0, dtype=torch.int64, device=device)
    merged = pointkit.coalesce_sparse(3, rows, rows[:, None], values).values
    (pointkit.chamfer_loss(x, y) + merged.sum()).backward()
    assert (x.grad.shape, values.grad.shape) == (x.shape, values.shape)
    assert not y.grad.any()
