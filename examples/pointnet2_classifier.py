"""Train a small PointNet++ to tell generated shapes apart. It needs PyTorch and tqdm."""

import argparse

import torch
from torch import Tensor, nn
from tqdm import trange

import pointkit
from shapes import KINDS, random_shapes

BATCH, POINTS, NEIGHBOURS = 16, 1024, 16


class SetAbstraction(nn.Module):
    """Fewer points, each with a feature that sums up the ball around it."""

    def __init__(self, centres: int, radius: float, channels_in: int, channels_out: int) -> None:
        super().__init__()
        self.centres, self.radius = centres, radius
        self.layers = nn.Sequential(
            nn.Conv2d(3 + channels_in, channels_out, 1),
            nn.BatchNorm2d(channels_out),
            nn.ReLU(),
            nn.Conv2d(channels_out, channels_out, 1),
        )

    def forward(self, points: Tensor, features: Tensor | None) -> tuple[Tensor, Tensor]:
        picks = pointkit.farthest_point_sample(points, self.centres)
        centres = pointkit.gather_points(points, picks)
        grouped, _ = pointkit.query_and_group(
            centres, points, features, self.radius, NEIGHBOURS, normalize=True, channels_first=True
        )
        return centres, self.layers(grouped).max(-1).values


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = SetAbstraction(128, 0.25, 0, 32)
        self.coarse = SetAbstraction(32, 0.5, 32, 64)
        self.head = nn.Sequential(nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, len(KINDS)))

    def forward(self, points: Tensor) -> Tensor:
        _, features = self.coarse(*self.fine(points, None))
        scores: Tensor = self.head(features.mean(-1))
        return scores


def batch(count: int) -> tuple[Tensor, Tensor]:
    return random_shapes(count, POINTS, torch.default_generator), torch.arange(count) % len(KINDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args().steps
    torch.manual_seed(0)
    model = Classifier()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in trange(steps):
        points, labels = batch(BATCH)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(points), labels).backward()
        optimizer.step()
    points, labels = batch(200)
    with torch.no_grad():
        right = model.eval()(points).argmax(-1) == labels
    print(f"accuracy on unseen shapes: {right.float().mean():.0%}")


if __name__ == "__main__":
    main()
