import pytest
import torch
from torch.autograd import gradcheck

import pointkit
from torch_support import normal

FORMS = {
    "single": ((4,), (6,), {}),
    "padded": ((2, 3), (2, 5), {"query_counts": [3, 2], "point_counts": [2, 5]}),
    "stacked": ((5,), (6,), {"query_counts": [3, 0, 2], "point_counts": [2, 1, 3]}),
}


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
    ("form", "channels_first"), [*((form, False) for form in FORMS), ("padded", True)]
)
def test_gathers_agree_with_finite_differences(form, channels_first, device):
    centres, rows, counts = FORMS[form]
    query, points = normal(*centres, 2, device=device), normal(*rows, 2, device=device)
    idx = pointkit.knn(query, points, 3, **counts).idx
    options = {"channels_first": channels_first, **counts}

    def gathers(query, points, features, weights):
        features = features.transpose(1, 2) if channels_first else features
        return (
            pointkit.gather_points(features, idx[..., 0], **options),
            pointkit.group_points(features, idx, **options),
            pointkit.weighted_gather(features, idx, weights, **options),
            pointkit.query_and_group(query, points, features, 1.5, 3, normalize=True, **options)[0],
            pointkit.query_and_group(query, points, None, 0.8, 2, **options)[0],
        )

    assert gradcheck(
        gathers, (query, points, normal(*rows, 3, device=device), normal(*idx.shape, device=device))
    )


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_larger_gradients_equal_those_of_indexing(channels_first, dtype, device):
    features = normal(2, 300, 67, device=device, dtype=dtype)
    idx = pointkit.knn(normal(2, 500, 3, device=device), normal(2, 300, 3, device=device), 9).idx
    weights = normal(2, 500, 9, device=device, dtype=torch.float32)
    wide = features.double()
    grouped = wide[torch.arange(2, device=device)[:, None, None], idx]
    given = features.transpose(1, 2) if channels_first else features
    for ours, theirs, inputs in (
        (pointkit.group_points(given, idx, channels_first=channels_first), grouped, [features]),
        (
            pointkit.weighted_gather(given, idx, weights, channels_first=channels_first),
            (grouped * weights[..., None]).sum(2),
            [features, weights],
        ),
    ):
        grad = normal(*theirs.shape, device=device, dtype=dtype).detach()
        found = torch.autograd.grad(ours.movedim(1, -1) if channels_first else ours, inputs, grad)
        expected = torch.autograd.grad(theirs, inputs, grad.double(), retain_graph=True)
        torch.testing.assert_close(found, expected, rtol=torch.finfo(dtype).eps, atol=1e-4)


def test_half_gradients_add_up_in_float32(device):
    one = torch.ones(1, 1, dtype=torch.float16, device=device, requires_grad=True)
    idx = torch.zeros(1000, 5, dtype=torch.int64, device=device)
    centres = torch.ones(1000, 1, dtype=torch.float16, device=device)
    for y in (
        pointkit.group_points(one, idx),
        pointkit.weighted_gather(one, idx, torch.ones_like(idx).half()),
        pointkit.query_and_group(centres, one, None, 1, 5).grouped,
    ):
        assert torch.autograd.grad(y, one, torch.ones_like(y))[0].item() == 5000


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
