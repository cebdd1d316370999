"""PyTorch Geometric's point functions, and some of its features that must not notice pointkit."""

import warnings

import torch

with warnings.catch_warnings():
    warnings.filterwarnings("error", ".*torch-cluster")
    from torch_geometric import nn, typing, utils
    from torch_geometric.nn.to_hetero_module import ToHeteroLinear

pos, batch = torch.tensor([[0.0], [1], [4], [0], [2]]), torch.tensor([0, 0, 0, 1, 1])
between = nn.knn_interpolate(pos, pos, pos[[0, 3]] + 0.5, batch, batch[[0, 3]], k=2)
torch.testing.assert_close(between, torch.tensor([[0.5], [0.2]]))
assert nn.voxel_grid(pos, 2.0, batch).tolist() == [0, 0, 2, 3, 4]
assert nn.knn_graph(pos, 1, batch).tolist() == [[1, 0, 1, 4, 3], [0, 1, 2, 3, 4]]
assert nn.radius_graph(pos, 1.5, batch).tolist() == [[1, 0], [0, 1]]
assert nn.nearest(pos, pos[[1, 4]], batch, batch[[1, 4]]).tolist() == [0, 0, 0, 1, 1]

flags = {name for name, value in vars(typing).items() if name.startswith("WITH_") and value}
ours = {"PYG_LIB", "FPS", "GRID_CLUSTER", "KNN", "NEAREST", "RADIUS"}
assert {name[5:] for name in flags if not name.startswith("WITH_PT")} == ours
assert ToHeteroLinear(torch.nn.Linear(1, 2), ["a", "b"])({"a": pos, "b": pos})["b"].shape == (5, 2)
try:
    utils.dropout_path(torch.tensor([[0], [1]]))
except ImportError:
    print("as without pointkit")
