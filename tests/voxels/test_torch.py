import numpy as np
import pytest
import torch

import pointkit
from support.tensors import normal

REDUCTIONS = ["sum", "mean", "max", "min"]


def coordinates(count, device):
    return torch.tensor(np.random.default_rng(0).integers(0, 3, (count, 2)), device=device)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_reductions_have_first_and_second_derivatives(reduce, device):
    indices, points = coordinates(12, device), normal(2, 6, 3, device=device)
    options = {"bounds": (-1, -1, -2, 2, 2, 2), "reduce": reduce, "counts": [6, 4]}
    for function, leaf in [
        (
            lambda v: pointkit.coalesce(indices, v, reduce=reduce).values,
            normal(12, 2, 1, device=device),
        ),
        (
            lambda v: pointkit.coalesce(indices[:0], v[:0], reduce=reduce).values.sum(),
            normal(2, device=device),
        ),
        (lambda p: pointkit.voxelize(p, 2, **options).features, points),
        (
            lambda f: pointkit.voxelize(points, 2, features=f, **options).features,
            normal(2, 6, device=device),
        ),
    ]:
        assert torch.autograd.gradcheck(function, leaf)
        assert torch.autograd.gradgradcheck(function, leaf)


@pytest.mark.parametrize(
    ("reduce", "expected"), [("max", [0, 1, 0, 0, 1, 0]), ("min", [1, 0, 0, 0, 1, 0])]
)
def test_the_first_extreme_or_nan_gets_the_gradient(reduce, expected, device):
    values = torch.tensor([1, 2, 2, 5, np.nan, np.nan], device=device, requires_grad=True)
    indices = torch.arange(6, device=device)[:, None] // 3
    pointkit.coalesce(indices, values, reduce=reduce).values.sum().backward()
    assert values.grad.tolist() == expected


def test_unique_values_send_their_gradient_to_the_first(device):
    x = torch.tensor([5.0, 3.0, 5.0], device=device, requires_grad=True)
    pointkit.unique(x).values.square().sum().backward()
    assert x.grad.tolist() == [10, 6, 0]


def test_hard_voxels_do_not_lose_a_gradient_silently(device):
    voxels = pointkit.hard_voxelize(normal(9, 3, device=device), 1, (0, 0, 0, 2, 2, 2), 2, 9).voxels
    with pytest.raises(NotImplementedError, match="hard_voxelize has no derivative"):
        voxels.sum().backward()


def test_autocast_widens_only_sums(device):
    ones = torch.ones(5001, 3, dtype=torch.bfloat16, device=device)
    with torch.autocast(device, dtype=torch.bfloat16):
        assert pointkit.voxelize(ones, 1, reduce="sum").features[0, 0] == 5001
        assert pointkit.voxelize(ones, 1).features.dtype == torch.bfloat16


@pytest.mark.parametrize("dense", [(), (2, 3)])
@pytest.mark.parametrize("count", [0, 1, 20])
def test_a_sparse_tensor_is_coalesced_as_by_pytorch(dense, count, device):
    values, outcomes = normal(count, *dense, device=device), []
    for coalesce in (pointkit.torch.coalesce, torch.Tensor.coalesce):
        found = coalesce(
            torch.sparse_coo_tensor(coordinates(count, device).T, values, (3, 4, *dense))
        )
        assert found.is_coalesced()
        outcomes.append(
            (
                found.indices(),
                found.values(),
                torch.autograd.grad(found.values().sin().sum(), values),
            )
        )
    torch.testing.assert_close(*outcomes)


def test_a_coordinate_outside_a_sparse_tensor_is_never_merged(device):
    tensor = torch.sparse_coo_tensor(
        [[1, 2], [2, 0]], [1.0, 2.0], (4, 2), device=device, check_invariants=False
    )
    with pytest.raises(IndexError, match=r"indices\[0, 1\] is 2 .* outside the size \(4, 2\)"):
        pointkit.torch.coalesce(tensor)
    with pytest.raises(TypeError, match="expected a sparse COO tensor"):
        pointkit.torch.coalesce(torch.ones(2))
