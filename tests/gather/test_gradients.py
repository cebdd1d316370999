import pytest
import torch
from torch.autograd import gradcheck

import pointkit
from support.tensors import FORMS, normal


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
