import pytest
import torch
from torch.autograd import gradcheck

import pointkit
from support.tensors import FORMS, normal


def finite(dist):
    return dist.where(dist.isfinite(), 0)


@pytest.mark.parametrize("form", FORMS)
def test_distances_agree_with_finite_differences(form, device):
    centres, rows, counts = FORMS[form]
    clouds = normal(*centres, 2, device=device), normal(*rows, 2, device=device)
    chamfer_counts = dict(zip(["x_counts", "y_counts"], counts.values(), strict=False))

    def distances(query, points):
        return (
            finite(pointkit.knn(query, points, 3, **counts).dist),
            finite(pointkit.knn(query, points, 3, norm=1, **counts).dist),
            finite(pointkit.ball_query(query, points, 1.5, 3, **counts).dist),
            *map(finite, pointkit.chamfer_distance(query, points, norm=1, **chamfer_counts)[:2]),
        )

    assert gradcheck(distances, clouds)


@pytest.mark.parametrize(
    "search",
    [
        lambda *a, **o: pointkit.knn(*a, 2, **o),
        lambda *a, **o: pointkit.query_and_group(*a, None, 9, 2, **o),
    ],
)
def test_only_a_query_that_is_not_finite_gets_a_nan_gradient(search, device):
    query = torch.tensor([[[0.0], [torch.nan], [torch.nan]]], device=device, requires_grad=True)
    points = normal(1, 4, 1, device=device, dtype=torch.float32)
    search(query, points, query_counts=[2])[0].sum().backward()
    assert query.grad.isnan().ravel().tolist() == [False, True, False]
    assert points.grad.isfinite().all()


def test_an_index_of_tensors_passes_gradients_to_the_query_alone(device):
    query, points = normal(5, 3, device=device), normal(1200, 3, device=device)
    with pytest.raises(ValueError, match="Index: points require a gradient"):
        pointkit.Index(points)
    source = points.detach().clone()
    index = pointkit.Index(source)
    source.zero_()

    def gradient(cloud):
        total = pointkit.knn(query, cloud, 3).dist.sum() + pointkit.chamfer_loss(query, cloud)
        return torch.autograd.grad(total, query)[0]

    assert torch.equal(gradient(index), gradient(points))
