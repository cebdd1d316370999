"""mmcv's and OpenPCDet's operators, against loops that do what their GPU kernels do."""

import pytest
import torch
from hypothesis import given, strategies as st
from torch.testing import assert_close

from pointkit.compat import mmcv, openpcdet
from support import seeds
from support.tensors import assert_same_with_gradients, lattice

counts = st.lists(st.integers(0, 9), min_size=3, max_size=3)
radii = st.sampled_from([0.5, 2, 3.5])


def squared(centres, points):
    return (centres.detach()[:, None] - points.detach()).square().sum(-1)


def as_indices(rows, like, *shape):
    return torch.tensor(rows, dtype=torch.int32, device=like.device).view(shape)


def balls(centres, points, low, high, k, empty):
    rows = []
    for dists in squared(centres, points).tolist():
        hits = [i for i, d in enumerate(dists) if d == 0 or low**2 <= d < high**2]
        rows.append((hits + hits[:1] * k)[:k] or [empty] + [0] * (k - 1))
    return as_indices(rows, points, len(rows), k)


def nearest(centres, points, k):
    dists, idx = squared(centres, points).sort(stable=True)
    pad = torch.nn.functional.pad
    return pad(dists, (0, k), value=torch.inf)[:, :k].sqrt(), pad(idx, (0, k))[:, :k].int()


def samples(points, k):
    table, picks = squared(points, points), [0]
    while len(picks) < min(k, len(points)):
        picks.append(max(range(len(points)), key=lambda i: table[i, picks].min()))
    return as_indices((picks + [0] * k)[:k], points, k)


def each(function, *batches):
    return torch.stack([function(*clouds) for clouds in zip(*batches, strict=True)])


def columns(features, idx):
    return each(lambda table, rows: table[:, rows.long()], features, idx)


@given(seeds, st.integers(1, 20), st.integers(1, 6), radii, st.sampled_from([0, 0.7]))
def test_dense_searches(device, seed, size, k, radius, share):
    xyz, centres = lattice(seed, device, (2, size, 3), (2, 7, 3))
    expected = each(lambda c, p: balls(c, p, share * radius, radius, k, 0), centres, xyz)
    assert_close(mmcv.ball_query(share * radius, radius, k, xyz, centres), expected)
    expected = each(lambda c, p: nearest(c, p, k)[1].T, centres, xyz)
    assert_close(mmcv.knn(k, xyz, centres), expected)
    assert_close(mmcv.knn(k, xyz.mT, centres.mT, True), expected)
    assert_close(mmcv.knn(k, xyz), mmcv.knn(k, xyz, xyz))
    expected = [each(lambda c, p, i=i: nearest(c, p, 3)[i], centres, xyz) for i in (0, 1)]
    assert_close(mmcv.three_nn(centres, xyz), expected)
    expected = each(lambda p: samples(p, k), xyz)
    assert_close(mmcv.furthest_point_sample(xyz, k), expected)
    assert_close(openpcdet.furthest_point_sample(xyz, k), expected)
    assert_close(mmcv.furthest_point_sample_with_dist(each(squared, xyz, xyz), k), expected)


def test_a_ring_keeps_its_centre_in_a_cloud_large_enough_to_prune(device):
    (xyz,) = lattice(0, device, (1, 3000, 3))
    assert_close(
        mmcv.ball_query(3, 3.1, 9, xyz, xyz[:, :40])[0], balls(xyz[0, :40], xyz[0], 3, 3.1, 9, 0)
    )


@given(seeds)
def test_dense_gathers_and_chamfer(device, seed):
    features, weight, x, y = lattice(seed, device, (2, 4, 5), (2, 6, 3), (2, 5, 2), (2, 8, 2))
    idx = weight.detach().int() + 2
    grouped = columns(features, idx)
    actual = [
        mmcv.grouping_operation(features, idx),
        mmcv.gather_points(features, idx[..., 0]),
        mmcv.three_interpolate(features, idx, weight),
    ]
    expected = [grouped, grouped[..., 0], (grouped * weight.detach()[:, None]).sum(-1)]
    (dist1, idx1), (dist2, idx2) = (
        (x[:, :, None] - y[:, None]).square().sum(-1).min(axis) for axis in (2, 1)
    )
    actual += mmcv.chamfer_distance(x, y)
    expected += dist1, dist2, idx1.int(), idx2.int()
    assert_same_with_gradients(actual, expected, (features, weight, x, y))
    assert mmcv.chamfer_distance(x.half(), y.half())[0].dtype == torch.half


@given(seeds, radii | st.none(), st.booleans(), st.booleans(), st.booleans())
def test_dense_query_and_group(device, seed, radius, use_xyz, normalize, has_features):
    xyz, centres, features = leaves = lattice(seed, device, (2, 9, 3), (2, 5, 3), (2, 4, 9))
    use_xyz, normalize = use_xyz or not has_features, normalize and radius is not None
    idx = each(
        lambda c, p: balls(c, p, 0, radius, 3, 0) if radius else nearest(c, p, 3)[1], centres, xyz
    )
    positions = columns(xyz.mT, idx)
    offsets = (positions - centres.mT[..., None]) / (radius if normalize else 1)
    expected = torch.cat([offsets] * use_xyz + [columns(features, idx)] * has_features, 1)
    module = mmcv.QueryAndGroup(radius, 3, 0, use_xyz, True, normalize, return_grouped_idx=True)
    assert_same_with_gradients(
        module(xyz, centres, features if has_features else None), (expected, positions, idx), leaves
    )
    expected = torch.cat([xyz.mT] * use_xyz + [features] * has_features, 1)[:, :, None]
    assert_close(mmcv.GroupAll(use_xyz)(xyz, None, features if has_features else None), expected)


def test_uniform_samples_start_with_the_distinct_hits(device):
    xyz, centres = lattice(0, device, (1, 30, 3), (1, 20, 3))
    module = mmcv.QueryAndGroup(
        2, 200, uniform_sample=True, return_unique_cnt=True, return_grouped_idx=True
    )
    _, distinct, idx = module(xyz, centres)
    hits = [row.unique() for row in balls(centres[0], xyz[0], 0, 2, 200, 0)]
    assert_close(distinct[0], torch.tensor([float(len(row)) for row in hits]))
    for row, expected in zip(idx[0], hits, strict=True):
        assert_close((row[: len(expected)], row[len(expected) :].unique()), (expected, expected))


@given(seeds, counts, counts, radii, st.booleans())
def test_stacked_balls_and_groups(device, seed, sizes, centre_sizes, radius, use_xyz):
    xyz, centres, features = leaves = lattice(
        seed, device, (sum(sizes), 3), (sum(centre_sizes), 3), (sum(sizes), 2)
    )
    xyz_counts, centre_counts = (as_indices(c, xyz, 3) for c in (sizes, centre_sizes))
    marked, groups = [], []
    for c, p, f in zip(
        centres.split(centre_sizes), xyz.split(sizes), features.split(sizes), strict=True
    ):
        marked.append(balls(c, p, 0, radius, 4, -1))
        table = torch.cat([torch.cat([p, f], 1), f.new_zeros(1, 5)])
        group = table[marked[-1].long()] - torch.nn.functional.pad(c, (0, 2))[:, None]
        groups.append(group.mT[:, 0 if use_xyz else 3 :] * (marked[-1][:, :1, None] >= 0))
    idx = torch.cat(marked)
    clouds = xyz, xyz_counts, centres, centre_counts
    assert_close(mmcv.ball_query(0.4, radius, 4, xyz, centres, xyz_counts, centre_counts), idx)
    assert_close(openpcdet.ball_query(radius, 4, *clouds), (idx.clamp(min=0), idx[:, 0] < 0))
    found = openpcdet.QueryAndGroup(radius, 4, use_xyz)(*clouds, features)
    assert_same_with_gradients(found, (torch.cat(groups), idx.clamp(min=0)), leaves)


def test_stacked_grouping_gives_zeros_for_an_index_outside_its_sample(device):
    features = torch.arange(1.0, 5, device=device)[:, None]
    idx, sizes, rows = (
        torch.tensor(c, device=device).int() for c in ([[1, 2], [0, 9]], [2, 2], [1, 1])
    )
    assert mmcv.grouping_operation(features, idx, sizes, rows).tolist() == [[[2, 0]], [[3, 0]]]
    assert openpcdet.grouping_operation(features, sizes, idx, rows).tolist() == [[[2, 0]], [[3, 0]]]


@given(seeds, counts, counts)
def test_stacked_samples_and_neighbours_are_global_rows(device, seed, sizes, wanted):
    sizes[-1] += 1
    known, unknown, features, weight = lattice(
        seed, device, (sum(sizes), 3), (sum(wanted), 3), (sum(sizes), 2), (sum(wanted), 3)
    )
    known_counts, wanted_counts = (as_indices(c, known, 3) for c in (sizes, wanted))
    clouds = [(sum(sizes[:i]), points) for i, points in enumerate(known.split(sizes))]
    for npoint, ks in ((wanted, wanted), (wanted_counts, wanted), (2, [2] * 3)):
        expected = torch.cat(
            [samples(p, k) + start for (start, p), k in zip(clouds, ks, strict=True)]
        )
        assert_close(openpcdet.stack_farthest_point_sample(known, known_counts, npoint), expected)
    found = [
        (start, *nearest(u, p, 3))
        for (start, p), u in zip(clouds, unknown.split(wanted), strict=True)
    ]
    dist, idx = torch.cat([d for _, d, _ in found]), torch.cat([i + start for start, _, i in found])
    assert_close(openpcdet.three_nn(unknown, wanted_counts, known, known_counts), (dist, idx))
    expected = (features[idx.long()] * weight.detach()[..., None]).sum(1)
    assert_same_with_gradients(
        openpcdet.three_interpolate(features, idx, weight), expected, (features, weight)
    )


def test_voxelization_is_z_y_x_with_a_limit_for_each_mode(device):
    points = torch.tensor(
        [[2.5, 1, 0, 7], [9, 0, 0, 8], [0, 0, 0, 9], [2, 1, 0.5, 6]], device=device
    )
    module = mmcv.Voxelization([1, 1, 1], [0, 0, 0, 3, 2, 1], 2, (1, 5))
    assert module.pcd_shape == [1, 2, 3]
    assert_close(
        module(points),
        (points[None, [0, 3]], as_indices([0, 1, 2], points, 1, 3), as_indices([2], points, 1)),
    )
    assert module.eval()(points.requires_grad_())[1].tolist() == [[0, 1, 2], [0, 0, 0]]
    expected = as_indices([[0, 1, 2], [-1, -1, -1], [0, 0, 0], [0, 1, 2]], points, 4, 3)
    assert_close(mmcv.voxelization(points, [1, 1, 1], [0, 0, 0, 3, 2, 1], -1), expected)


@pytest.mark.parametrize("reduce", ["max", "sum", "mean"])
@given(seeds, st.integers(0, 40), st.sampled_from([3, 4]))
def test_dynamic_scatter(device, reduce, seed, size, width):
    feats, coors = lattice(seed, device, (size, 2), (size, width))
    coors = (coors.detach().int() + 1).clamp(max=1)
    cells = sorted({tuple(row) for row in coors.tolist() if min(row) >= 0})
    merge = {
        "max": lambda rows: rows.max(0).values,
        "sum": lambda rows: rows.sum(0),
        "mean": lambda rows: rows.mean(0),
    }[reduce]
    rows = [merge(feats[(coors == coors.new_tensor(cell)).all(1)])[None] for cell in cells]
    expected = torch.cat([feats[:0], *rows]), as_indices(cells, feats, len(cells), width)
    assert_same_with_gradients(mmcv.dynamic_scatter(feats, coors, reduce), expected, (feats,))
    if reduce != "sum":
        assert_close(
            mmcv.DynamicScatter([1] * 3, [0] * 6, reduce == "mean")(feats, coors), expected
        )


def test_a_scattered_maximum_ignores_nan(device):
    feats = torch.tensor([[torch.nan, torch.nan], [1, torch.nan]], device=device)
    coors = torch.zeros(2, 3, dtype=torch.int32, device=device)
    assert mmcv.dynamic_scatter(feats, coors)[0].tolist() == [[1, -torch.inf]]


def test_stacked_clouds_without_counts_are_not_searched_as_one():
    with pytest.raises(
        ValueError, match=r"xyz must be a tensor with three axes.*unless both counts"
    ):
        mmcv.ball_query(0, 1, 2, torch.ones(4, 3), torch.ones(2, 3), torch.tensor([2, 2]))


def test_half_features_do_not_round_the_offsets():
    xyz, counts = torch.tensor([[0, 0, 0], [0.123, 0, 0]]), torch.tensor([2])
    grouped, _ = openpcdet.QueryAndGroup(1, 2)(xyz, counts, xyz, counts, xyz.bfloat16())
    assert grouped[0, 0, 1] == xyz[1, 0]
