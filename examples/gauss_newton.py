"""Finds the motion between two sweeps by Gauss-Newton steps. It needs PyTorch.

Each residual leads from a moved point of the first sweep to its nearest point in the second.
`torch.func.jacrev` differentiates that, search and gather included.
"""

import argparse

import torch
from torch import Tensor

import pointkit
from sweeps import SWEEP_HELP, read_sweep

SAMPLES = 600  # jacrev's memory grows with the square of this
STEPS = 60


def standing_points(path: str) -> Tensor:
    """Without the road, whose rings travel with the sensor and would hold the motion at zero."""
    points = torch.from_numpy(read_sweep(path, level=False)).double()
    return points[points[:, 2] > points[:, 2].quantile(0.25) + 0.4]


def moved(points: Tensor, motion: Tensor) -> Tensor:
    """`motion` is a translation and then a rotation vector."""
    turn = torch.linalg.cross(torch.eye(3, dtype=motion.dtype), motion[None, 3:])
    return points @ torch.matrix_exp(turn).T + motion[:3]


def find_motion(source: Tensor, target: Tensor) -> Tensor:
    index = pointkit.Index(target)

    def residuals(motion: Tensor) -> Tensor:
        points = moved(source, motion)
        nearest: Tensor = pointkit.gather_points(target, pointkit.knn(points, index, 1).idx[:, 0])
        return points - nearest

    motion = source.new_zeros(6)
    for step in range(STEPS):
        offsets, jacobian = residuals(motion), torch.func.jacrev(residuals)(motion)
        # Far pairs, which only one sweep saw, count less and less.
        reach = max(0.9**step, 0.1)
        weights = 1 / (1 + offsets.square().sum(1, keepdim=True) / reach**2)
        system = (jacobian * weights[..., None]).flatten(0, 1), (offsets * weights).flatten()
        motion = motion - torch.linalg.lstsq(*system).solution
    return motion


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", help=SWEEP_HELP)
    parser.add_argument("second", help="the next one")
    arguments = parser.parse_args()
    first, second = standing_points(arguments.first), standing_points(arguments.second)
    samples = first[:: max(len(first) // SAMPLES, 1)]
    motion = find_motion(samples, second)
    print("translation (m):", *(f"{value:.3f}" for value in motion[:3]))
    print("rotation (degrees):", *(f"{value:.2f}" for value in motion[3:].rad2deg()))
    before, after = (
        pointkit.knn(cloud, second, 1).dist.median().sqrt()
        for cloud in (first, moved(first, motion))
    )
    print(f"median distance to the second sweep (m): {before:.3f} before, {after:.3f} after")


if __name__ == "__main__":
    main()
