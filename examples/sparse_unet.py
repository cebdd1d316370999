"""Train a small sparse U-Net on one sweep, to tell how far each voxel is above the road.

The network sees only which voxels are filled, so it has to learn that from their shapes. Every run
ends with the same weights. It needs PyTorch.
"""

import argparse
import hashlib

import torch
from torch import Tensor, nn
from tqdm import trange

import pointkit
from pointkit.compat import spconv
from sweeps import SWEEP_HELP, read_sweep

BOUNDS, VOXEL, GRID = [-40, -40, -2, 40, 40, 6], 0.25, [320, 320, 32]
CLASS_HEIGHTS = [0.3, 1.8]  # the road, what stands on it, and what rises above a car


def normalized(layer: spconv.SparseConvolution) -> spconv.SparseSequential:
    return spconv.SparseSequential(layer, nn.BatchNorm1d(layer.out_channels), nn.ReLU())


class Level(spconv.SparseModule):
    """Down to a coarser grid and back, where the result joins what came in."""

    def __init__(self, outer: int, inner: int, *deeper: int) -> None:
        super().__init__()
        self.inside = spconv.SparseSequential(
            normalized(spconv.SparseConv3d(outer, inner, 2, stride=2, indice_key=f"down {inner}")),
            normalized(spconv.SubMConv3d(inner, inner, 3, indice_key=f"same {inner}")),
            *([Level(inner, *deeper)] if deeper else []),
            normalized(spconv.SparseInverseConv3d(inner, outer, 2, f"down {inner}")),
        )
        self.merge = normalized(spconv.SubMConv3d(2 * outer, outer, 3, indice_key=f"same {outer}"))

    def forward(self, x: spconv.SparseConvTensor) -> spconv.SparseConvTensor:
        merged: spconv.SparseConvTensor = self.merge(spconv.JoinTable()([x, self.inside(x)]))
        return merged


def voxels_and_classes(path: str) -> tuple[spconv.SparseConvTensor, Tensor]:
    points = torch.from_numpy(read_sweep(path))
    voxels = pointkit.voxelize(points[None], VOXEL, bounds=BOUNDS, index_dtype=torch.int32)
    classes = torch.bucketize(voxels.features[:, 2].contiguous(), torch.tensor(CLASS_HEIGHTS))
    return spconv.SparseConvTensor(torch.ones(len(classes), 1), voxels.coords, GRID, 1), classes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", help=SWEEP_HELP)
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    x, classes = voxels_and_classes(arguments.sweep)
    torch.manual_seed(0)
    network = spconv.SparseSequential(
        normalized(spconv.SubMConv3d(1, 16, 3, indice_key="same 16")),
        Level(16, 32, 48),
        nn.Linear(16, len(CLASS_HEIGHTS) + 1),
    )
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in trange(arguments.steps, disable=None):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(x).features, classes))
        optimizer.step()
    is_right = network(x).features.argmax(1) == classes
    commonest = classes.bincount().max() / len(classes)
    print(
        f"{is_right.float().mean():.0%} of {len(classes)} voxels are right; "
        f"guessing gets {commonest:.0%}"
    )
    weights = nn.utils.parameters_to_vector(network.parameters()).detach().numpy()
    print(f"SHA-256 of the weights: {hashlib.sha256(weights.tobytes()).hexdigest()}")


if __name__ == "__main__":
    main()
