"""The drop-ins have every derivative too."""

import pytest
import torch

from pointkit.compat import (
    mmcv,
    openpcdet,
    pointnet2_ops,
    pointops,
    pytorch3d,
    spconv,
    torch_cluster,
    torch_scatter,
)
from support.derivatives import assert_has_every_derivative, assert_maps_like_a_loop
from support.tensors import normal

FIRST, SECOND = torch.tensor([1, 3], dtype=torch.int32), torch.tensor([4, 2], dtype=torch.int32)
ROWS = torch.tensor([2, 0, 2, 2, 0, 3])
TABLE = torch.tensor([[0, 5, 1], [2, 2, 3], [4, 0, 1], [5, 3, 3]])
SITES = torch.tensor([[0, 0, 0], [0, 0, 1], [0, 2, 1], [0, 3, 3], [1, 1, 1], [1, 1, 2]]).int()


def batched(function):
    return lambda *arrays: function(*(array[None] for array in arrays))


def on_sites(make_layers):
    def run(_, __, features):
        return layers(spconv.SparseConvTensor(features, SITES, [4, 4], 2))

    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = spconv.SparseSequential(*make_layers()).double()
    return run


# Functions of queries (4, 3), points (6, 3) and the points' features (6, 2).
DROP_INS = {
    "knn_points": batched(lambda x, y, _: pytorch3d.knn_points(x, y, K=2, return_nn=True)),
    "manhattan": batched(lambda x, y, _: pytorch3d.knn_points(x, y, norm=1, K=2)),
    "knn_gather": batched(lambda x, y, f: pytorch3d.knn_gather(f, TABLE[None], SECOND[1:])),
    "ball_query": batched(lambda x, y, _: pytorch3d.ball_query(x, y, K=3, radius=2)),
    "chamfer with normals": batched(
        lambda x, y, _: pytorch3d.chamfer_distance(x, y, x_normals=x.cos(), y_normals=y.sin())
    ),
    "mmcv chamfer": batched(lambda x, y, _: mmcv.chamfer_distance(x, y)),
    "mmcv grouping": batched(
        lambda x, y, f: mmcv.QueryAndGroup(2.0, 3, normalize_xyz=True)(y, x, f.mT)
    ),
    "mmcv interpolation": batched(
        lambda x, y, f: mmcv.three_interpolate(f.mT, TABLE[None], torch.ones(1, 4, 3).double())
    ),
    "dynamic_scatter": lambda _, y, f: [
        mmcv.dynamic_scatter(f, ROWS[:, None].expand(-1, 3), way) for way in ("max", "mean")
    ],
    "openpcdet": lambda x, y, f: openpcdet.QueryAndGroup(2.0, 3)(y, SECOND, x, FIRST, f),
    "pointnet2_ops": batched(lambda x, y, f: pointnet2_ops.QueryAndGroup(2.0, 3)(y, x, f.mT)),
    "pointops": lambda x, y, f: [
        pointops.grouping(TABLE, f, y, x, with_xyz=True),
        pointops.interpolation(
            y.detach().round(), y.new_ones(4, 3), f, SECOND.cumsum(0), FIRST.cumsum(0)
        ),
    ],
    "fps": lambda x, y, _: y[torch_cluster.fps(y, ratio=0.5, random_start=False)],
    "scatter": lambda x, y, f: [
        torch_scatter.scatter(y, ROWS, 0, reduce=way) for way in ("sum", "mean", "max")
    ],
    "segments": lambda x, y, f: torch_scatter.segment_csr(
        y, torch.tensor([0, 2, 2, 6]), reduce="min"
    ),
    "softmax": lambda x, y, f: torch_scatter.scatter_softmax(f, ROWS, 0),
    "convolution": on_sites(
        lambda: [spconv.SubMConv2d(2, 3, 3), spconv.SparseConv2d(3, 2, 2, 2), spconv.ToDense()]
    ),
    "pooling": on_sites(
        lambda: [spconv.SparseMaxPool2d(2, 1), spconv.SparseAvgPool2d(2), spconv.ToDense()]
    ),
}


@pytest.mark.parametrize("name", DROP_INS)
def test_derivatives_and_vmap(name):
    tensors = [normal(4, 3), normal(6, 3), normal(6, 2)]
    assert_has_every_derivative(DROP_INS[name], tensors)
    assert_maps_like_a_loop(DROP_INS[name], tensors, folds=name != "convolution")


def test_a_gradient_penalty_through_sampled_points():
    def penalty(sample, points):
        (slope,) = torch.autograd.grad(sample(points).sin().sum(), points, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), points)

    points = normal(1, 9, 3).float()
    idx = pytorch3d.sample_farthest_points(points, K=4)[1]
    torch.testing.assert_close(
        penalty(lambda x: pytorch3d.sample_farthest_points(x, K=4)[0], points),
        penalty(lambda x: x[:, idx[0]], points),
    )


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda i: torch_scatter.scatter(normal(6, 2), i[0], 0, dim_size=4), ROWS[None]),
        (lambda p: torch_scatter.segment_csr(normal(6, 2), p), torch.tensor([0, 2, 6])),
        (lambda x: pointops.ball_query(2, 1.5, 0, x, SECOND.cumsum(0)), normal(6, 3)),
        (lambda x: torch_cluster.nearest(x, normal(4, 3)), normal(6, 3)),
        (lambda x: torch_cluster.grid_cluster(x, torch.ones(3)), normal(6, 3)),
        (lambda x: mmcv.furthest_point_sample_with_dist(x, 3), normal(1, 5, 5)),
        (
            lambda w: pytorch3d.chamfer_distance(normal(2, 4, 3), normal(2, 5, 3), weights=w.abs()),
            normal(2),
        ),
    ],
)
def test_checks_of_values_do_not_stop_vmap(function, argument):
    assert_maps_like_a_loop(function, [argument.detach()], folds=False)


def test_a_product_refuses_forward_mode():
    with pytest.raises(NotImplementedError, match="scatter_mul has no forward mode"):
        torch.func.jacfwd(lambda x: torch_scatter.scatter_mul(x, ROWS))(normal(6))
