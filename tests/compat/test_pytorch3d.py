"""Against PyTorch3D's rules, written out by brute force. tests/peers has the real library."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch.testing import assert_close

from pointkit.compat import pytorch3d
from support import seeds
from support.tensors import assert_same_with_gradients, lattice

lengths = st.tuples(st.integers(0, 6), st.integers(0, 6))


def distances(a, b, norm):
    offsets = a[:, None] - b
    return (offsets.square() if norm == 2 else torch.where(offsets > 0, offsets, -offsets)).sum(-1)


def search(p1, p2, lengths1, lengths2, k, norm, choose, none):
    dists, idx = (p1.sum() + p2.sum()) * p1.new_zeros(2, 6, k), p1.new_full((2, 6, k), none).long()
    for cloud in range(2):
        table = distances(p1[cloud, : lengths1[cloud]], p2[cloud, : lengths2[cloud]], norm)
        for row, all_dists in enumerate(table):
            hits = choose(all_dists)[:k]
            dists[cloud, row, : len(hits)], idx[cloud, row, : len(hits)] = all_dists[hits], hits
    return dists, idx, p2[torch.arange(2)[:, None, None], idx]


def by_distance(dists):
    return dists.argsort(stable=True)


@given(seeds, lengths, lengths, st.integers(1, 8), st.sampled_from([1, 2]))
def test_knn_points(device, seed, lengths1, lengths2, k, norm):
    p1, p2 = lattice(seed, device, (2, 6, 3), (2, 6, 3))
    sizes = [torch.tensor(sizes, device=device) for sizes in (lengths1, lengths2)]
    dists, idx, points = search(p1, p2, *sizes, k, norm, by_distance, 0)
    points = points * (torch.arange(k, device=device) < sizes[1][:, None])[:, None, :, None]
    found = pytorch3d.knn_points(p1, p2, *sizes, norm, k, return_nn=True)
    assert_same_with_gradients((found.dists, found.idx, found.knn), (dists, idx, points), (p1, p2))
    assert_close(pytorch3d.knn_gather(p2.long(), idx, sizes[1]), points.long())


@given(seeds, lengths, lengths, st.integers(1, 8), st.sampled_from([1, 2.5]))
def test_ball_query(device, seed, lengths1, lengths2, k, radius):
    p1, p2 = lattice(seed, device, (2, 6, 3), (2, 6, 3))
    sizes = [torch.tensor(sizes, device=device) for sizes in (lengths1, lengths2)]
    dists, idx, points = search(p1, p2, *sizes, k, 2, lambda d: (d < radius**2).nonzero()[:, 0], -1)
    expected = dists, idx, points * (idx >= 0)[..., None]
    assert_same_with_gradients(
        tuple(pytorch3d.ball_query(p1, p2, *sizes, k, radius)), expected, (p1, p2)
    )


@pytest.mark.parametrize("form", [list, torch.tensor])
def test_samples_are_float32_and_padded(form, device):
    line = (
        torch.tensor([0.0, 1, 9, 4], device=device)
        .double()
        .repeat(3, 1)[..., None]
        .requires_grad_()
    )
    points, idx = pytorch3d.sample_farthest_points(line, torch.tensor([4, 2, 0]), form([3, 3, 1]))
    assert idx.tolist() == [[0, 2, 3], [0, 1, -1], [-1, -1, -1]]
    assert_close(points[..., 0], torch.tensor([[0.0, 9, 4], [0, 1, 0], [0, 0, 0]], device=device))
    idx += 1
    assert torch.autograd.grad(points.sum(), line)[0].sum() == 5


def test_a_random_start_is_within_the_length():
    torch.manual_seed(0)
    found = pytorch3d.sample_farthest_points(torch.rand(99, 9, 3), torch.full((99,), 3), 1, True)
    assert found[1].unique().tolist() == [0, 1, 2]


def test_lengths_on_the_host_serve_any_device(device):
    x, idx = (
        torch.ones(3, 4, 1, device=device),
        torch.zeros(3, 1, 3, dtype=torch.int64, device=device),
    )
    assert pytorch3d.knn_gather(x, idx, torch.tensor([0, 2, 9])).sum((1, 2, 3)).tolist() == [
        0,
        2,
        3,
    ]


def plain_chamfer(clouds, normals, sizes, weights, batch, point, norm, one_way, abs_cosine):
    losses = []
    for of_normals in (False, True):
        sides = []
        for a, b in [(0, 1)] if one_way else [(0, 1), (1, 0)]:
            terms, _, _ = search(clouds[a], clouds[b], sizes[a], sizes[b], 1, norm, by_distance, 0)
            terms = terms[..., 0]
            if of_normals:
                idx = search(clouds[a], clouds[b], sizes[a], sizes[b], 1, norm, by_distance, 0)[1]
                others = normals[b].gather(1, idx.expand(-1, -1, 3)) * (sizes[b] > 0)[:, None, None]
                cosine = torch.cosine_similarity(normals[a], others, 2, 1e-6)
                is_real = torch.arange(6, device=idx.device) < sizes[a][:, None]
                terms = (1 - (cosine.abs() if abs_cosine else cosine)) * is_real
            terms = terms * (1 if weights is None else weights[:, None])
            means = terms.sum(1) / sizes[a].clamp(min=1)
            sides.append(
                {"sum": terms.sum(1), "mean": means, "max": terms.max(1)[0], None: terms}[point]
            )
        loss = (
            sides[0]
            if one_way
            else {"max": torch.maximum, None: lambda *s: s}.get(point, torch.add)(*sides)
        )
        if batch:
            loss = loss.sum() / (1 if batch == "sum" else 2 if weights is None else weights.sum())
        losses.append(loss)
    return losses[0], None if point == "max" else losses[1]


@pytest.mark.parametrize("point", ["mean", "sum", "max", None])
@given(
    seeds,
    lengths,
    lengths,
    st.sampled_from(["mean", "sum", None]),
    st.sampled_from([1, 2]),
    st.tuples(*[st.booleans()] * 4),
)
def test_chamfer_distance(device, point, seed, x_lengths, y_lengths, batch, norm, flags):
    weighted, as_objects, *options = flags
    x, y, *normals = lattice(seed, device, *[(2, 6, 3)] * 4)
    sizes = [torch.tensor(sizes, device=device) for sizes in (x_lengths, y_lengths)]
    weights = torch.tensor([0.5, 3], device=device) if weighted else None
    options = weights, point and batch, point, norm, *options
    given_normals = [None, None] if point == "max" else normals
    arguments = [x, y, *sizes, *given_normals]
    if as_objects:
        methods = ("points_padded", "num_points_per_cloud", "normals_padded")
        parts = [zip(methods, arguments[side::2], strict=True) for side in (0, 1)]
        arguments = [SimpleNamespace(**{m: lambda v=v: v for m, v in part}) for part in parts] + [
            None
        ] * 4
    expected = plain_chamfer((x, y), normals, sizes, *options)
    assert_same_with_gradients(
        pytorch3d.chamfer_distance(*arguments, *options), expected, (x, y, *normals)
    )


def test_chamfer_distance_has_the_published_values():
    x, y = (
        torch.tensor([[[0.0, 0, 0], [1, 0, 0], [0, 2, 0]]]),
        torch.tensor([[[0.0, 0, 0], [4, 4, 0]]]),
    )
    assert pytorch3d.chamfer_distance(x, y) == (pytest.approx(11.666667), None)
    assert pytorch3d.chamfer_distance(x, y, norm=1)[0] == 4
    assert pytorch3d.chamfer_distance(x, y, weights=torch.zeros(1)) == (0, 0)
    assert pytorch3d.chamfer_distance(x, y[:, :0], point_reduction="max")[0] == 0
    assert pytorch3d.chamfer_distance(x, y * np.nan)[0].isnan()
    assert pytorch3d.chamfer_distance(x, y * np.nan, single_directional=True)[0].isinf()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_reduction": "max"}, "batch_reduction must be"),
        ({"point_reduction": "min"}, "point_reduction must be"),
        ({"point_reduction": None}, "batch_reduction must be None"),
        ({"point_reduction": "max", "x_normals": torch.ones(1, 2, 3)}, "normals must be None"),
        ({"x_normals": torch.ones(1, 3, 3)}, "x_normals must have a row for each point"),
        ({"weights": -torch.ones(1)}, "weights must be 1 numbers that are not negative"),
        ({"norm": 3}, "norm must be 1 or 2"),
        ({"y": torch.ones(2, 3)}, "y must be a tensor with three axes"),
        ({"y": torch.ones(2, 2, 3)}, "same number of clouds"),
    ],
)
def test_bad_options_are_value_errors(options, message):
    with pytest.raises(ValueError, match=message):
        pytorch3d.chamfer_distance(**{"x": torch.ones(1, 2, 3), "y": torch.ones(1, 2, 3)} | options)


def test_sampling_takes_row_0_once_only_copies_are_left():
    clouds = torch.tensor([1.0, 7, 1, 7, 1]).view(1, 5, 1).repeat(3, 1, 1)
    _, idx = pytorch3d.sample_farthest_points(clouds, torch.tensor([5, 3, 5]), K=[6, 6, 4])
    assert idx.tolist() == [[0, 1, 0, 0, 0, -1], [0, 1, 0, -1, -1, -1], [0, 1, 0, 0, -1, -1]]
