"""The drop-ins for stacked clouds, beside a table of all distances."""

import pytest
import torch
from hypothesis import given, strategies as st
from torch.testing import assert_close

from pointkit.compat import _pyg_lib, pointops, torch_cluster

COUNTS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 20)), min_size=1, max_size=3)


class Clouds:
    def __init__(self, counts):
        torch.manual_seed(sum(map(sum, counts)))
        self.x_counts, self.y_counts = torch.tensor(counts).T.contiguous()
        self.batch_x, self.batch_y = map(torch.repeat_interleave, (self.x_counts, self.y_counts))
        self.x, self.y = (torch.rand(len(b), 3).double() for b in (self.batch_x, self.batch_y))
        self.ends = self.x_counts.cumsum(0), self.y_counts.cumsum(0)
        self.ptrs = [torch.nn.functional.pad(ends, (1, 0)) for ends in self.ends]
        self.table = (self.y[:, None] - self.x).norm(dim=2)
        self.table[self.batch_y[:, None] != self.batch_x] = torch.inf

    def nearest(self, k, radius=torch.inf):
        return [[j for j in row.argsort().tolist() if row[j] < radius][:k] for row in self.table]


def edges(lists):
    return [[i for i, row in enumerate(lists) for _ in row], [j for row in lists for j in row]]


def slots(lists, k):
    return [row + [-1] * (k - len(row)) for row in lists]


@given(COUNTS, st.integers(1, 9))
def test_edges(counts, k):
    c = Clouds(counts)
    nearest, first = edges(c.nearest(k)), edges([sorted(row)[:k] for row in c.nearest(99, 0.5)])
    assert torch_cluster.knn(c.x, c.y, k, c.batch_x, c.batch_y).tolist() == nearest
    assert torch.ops.pyg.knn(c.x, c.y, *c.ptrs, k).tolist() == nearest
    assert torch_cluster.radius(c.x, c.y, 0.5, c.batch_x, c.batch_y, k).tolist() == first
    assert _pyg_lib.ops.radius(c.x, c.y, 0.5, *c.ptrs, k).tolist() == first


def test_a_huge_limit_stands_for_all_neighbours():
    x = torch.zeros(600, 2)
    assert torch_cluster.radius_graph(x, 1, max_num_neighbors=10**12).shape == (2, 600 * 599)
    assert torch_cluster.radius_graph(x, 1, max_num_neighbors=2)[:, -2:].tolist() == [
        [0, 1],
        [599] * 2,
    ]


def test_graphs_samples_and_cells(device):
    x, batch = torch.tensor([0.0, 1, 4, 0, 2]).to(device), torch.tensor([0, 0, 0, 2, 2]).to(device)
    assert torch_cluster.knn_graph(x, 1, batch).tolist() == [[1, 0, 1, 4, 3], [0, 1, 2, 3, 4]]
    assert torch_cluster.fps(x, batch, 0.5, random_start=False).tolist() == [0, 2, 3]
    assert sorted(torch_cluster.fps(x, batch, 1.0).tolist()) == [0, 1, 2, 3, 4]
    assert torch_cluster.nearest(x, x[[1, 2, 4]], batch, batch[[1, 2, 4]]).tolist() == [
        0,
        0,
        1,
        2,
        2,
    ]
    pos = torch.stack([x, batch], 1)
    assert torch_cluster.grid_cluster(pos, x.new_tensor([2, 1])).tolist() == [0, 0, 2, 6, 7]
    assert torch_cluster.knn(pos[1:], pos[2:3], 2, cosine=True).tolist() == [[0, 0], [0, 1]]


def test_pygs_operators_compile():
    c = Clouds([(9, 4), (5, 3)])
    torch.library.opcheck(torch.ops.pyg.knn, (c.x.requires_grad_(), c.y, *c.ptrs, 2))
    torch.library.opcheck(torch.ops.pyg.fps, (c.x, c.ptrs[0], 0.5, False))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: torch_cluster.knn_graph(x, 1, torch.tensor([1, 0])),
            "knn_graph: batch is not so",
        ),
        (lambda x: torch_cluster.knn(x, x, 1, torch.tensor([0, 1])), "knn: several clouds need"),
        (lambda x: torch_cluster.fps(x, ratio=1.5), "fps: ratio must be"),
        (lambda x: torch_cluster.fps(x, torch.tensor([0, 2]), x[0, :2]), "fps: ratio must be one"),
        (lambda x: torch_cluster.grid_cluster(x / 0, x[0] + 1), "grid_cluster: pos, .* finite"),
        (lambda x: torch_cluster.radius(x, x, -1), "radius: r must be"),
        (lambda x: torch_cluster.nearest(x, x[:0]), "nearest: row 0 of x"),
        (lambda x: torch_cluster.grid_cluster(x, x[0]), "grid_cluster: size must be positive"),
        (lambda x: pointops.knn_query(1, x, torch.tensor([1])), "knn_query: offset must ascend"),
    ],
)
def test_errors_use_the_drop_ins_names(call, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        call(torch.zeros(2, 3))


@given(COUNTS, st.integers(1, 9))
def test_pointops_searches(counts, k):
    c = Clouds(counts)
    clouds = c.x, c.ends[0].int(), c.y, c.ends[1].int()
    idx, dist = pointops.knn_query(k, *clouds)
    assert (idx.dtype, idx.tolist()) == (torch.int32, slots(c.nearest(k), k))
    spare = torch.nn.functional.pad(c.table, (0, 1), value=1e5)
    assert_close(dist, spare.gather(1, idx.long() % spare.shape[1]).float())

    balls = c.nearest(99, 0.6)
    steps = [torch.tensor(max(len(ball) / k, 1.0)) for ball in balls]
    spaced = [
        [b[int(s * i)] for i in range(min(k, len(b)))] for b, s in zip(balls, steps, strict=True)
    ]
    assert pointops.ball_query(k, 0.6, 0, *clouds)[0].tolist() == slots(spaced, k)
    for row, ball in zip(pointops.random_ball_query(k, 0.6, 0, *clouds)[0], balls, strict=True):
        assert len({*row.tolist()} & {*ball}) == min(k, len(ball)) == (row >= 0).sum()


def test_pointops_groups_and_interpolates(device):
    xyz = torch.tensor([0.0, 1, 4, 7], device=device)[:, None] * torch.eye(3, device=device)[0]
    feat, offset = xyz[:, :1] * 10, torch.tensor([3, 4], device=device)
    grouped, idx = pointops.knn_query_and_group(feat, xyz, offset, nsample=2, with_xyz=True)
    assert idx[2:].tolist() == [[2, 1], [3, -1]]
    assert grouped[2:, :, ::3].tolist() == [[[0, 40], [-3, 10]], [[0, 70], [0, 0]]]
    dilated = pointops.query_and_group(2, xyz, xyz, feat, None, offset, offset, 1, with_feat=False)
    assert dilated.tolist() == [[0, 2], [1, 2], [2, 0], [3, 3]]
    assert pointops.farthest_point_sampling(xyz, offset, offset - 1).tolist() == [0, 2, 3]
    mixed = pointops.interpolation(xyz, xyz[1::2] + xyz[1], feat, offset, offset - 2, k=2)
    assert mixed[:, 0].tolist() == pytest.approx([(10 + 0 / 2) / 1.5, 70], rel=1e-4)
    assert pointops.batch2offset(pointops.offset2batch(offset)).tolist() == [3, 4]
