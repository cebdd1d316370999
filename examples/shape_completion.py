"""Train a small network to complete half-seen shapes, with the Chamfer loss.

    python examples/shape_completion.py
    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/shape_completion.py

It needs PyTorch, tqdm and Matplotlib. One seed gives the same weights, bit for bit, on each run.
"""

import argparse
import os
from datetime import datetime
from pathlib import Path

import torch
import torch.distributed as distributed
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import trange

from pointkit.torch import ChamferLoss
from shapes import random_shapes

BATCH, POINTS, SEEN_POINTS = 16, 2048, 256


def make_shapes(count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """The part that a scanner sees, and the whole."""
    whole = random_shapes(count, POINTS, generator)
    some = whole[:, : 2 * SEEN_POINTS]
    nearer_half = (some @ torch.randn(count, 3, 1, generator=generator)).topk(SEEN_POINTS, dim=1)
    return some.take_along_dim(nearer_half.indices, dim=1), whole


class Completion(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, 128))
        self.decode = nn.Sequential(
            nn.Linear(128, 256),
            nn.ReLU(),
            nn.Linear(256, 128),
            nn.ReLU(),
            nn.Linear(128, 3 * POINTS),
        )

    def forward(self, seen: Tensor) -> Tensor:
        points: Tensor = self.decode(self.encode(seen).max(1).values)
        return points.view(-1, POINTS, 3)


def train(model: nn.Module, steps: int, generator: torch.Generator, quiet: bool) -> None:
    criterion = ChamferLoss(squared=False, directions="mean")
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=steps)
    progress = trange(steps, disable=quiet)
    for _ in progress:
        seen, whole = make_shapes(BATCH, generator)
        loss = criterion(model(seen), whole)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=f"{loss.item():.4f}", refresh=False)


def draw(columns: dict[str, Tensor], path: Path) -> None:
    figure = Figure(figsize=(10, 10), layout="constrained")
    grid = figure.subplots(4, len(columns), subplot_kw={"projection": "3d"})
    for plots, (title, clouds) in zip(grid.T, columns.items(), strict=True):
        plots[0].set_title(title)
        for plot, cloud in zip(plots, clouds, strict=False):
            plot.scatter(*cloud.T, c=cloud[:, 2], s=2, vmin=-0.9, vmax=0.9)
            plot.set(xlim=(-0.8, 0.8), ylim=(-0.8, 0.8), zlim=(-0.8, 0.8), box_aspect=(1, 1, 1))
            plot.set_axis_off()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a network to complete half-seen shapes.")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs"), help="gets a new folder each run")
    arguments = parser.parse_args()
    if arguments.steps < 1:
        parser.error("--steps must be at least 1")
    rank = int(os.environ.get("RANK", 0))

    torch.use_deterministic_algorithms(True)
    torch.manual_seed(arguments.seed)
    model = Completion()
    seen, whole = make_shapes(BATCH, torch.default_generator)
    before = model(seen).detach()
    generator = torch.Generator().manual_seed(arguments.seed + 1 + rank)
    arguments.out.mkdir(parents=True, exist_ok=True)
    if "RANK" in os.environ:
        distributed.init_process_group("gloo")
        train(nn.parallel.DistributedDataParallel(model), arguments.steps, generator, rank > 0)
        distributed.destroy_process_group()
    else:
        train(model, arguments.steps, generator, quiet=False)
    if rank > 0:
        return

    after = model(seen).detach()
    folder = arguments.out / f"{datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}"
    folder.mkdir()
    torch.save(model.state_dict(), folder / "weights.pt")
    columns = {"seen": seen, "before training": before, "after training": after, "truth": whole}
    draw(columns, folder / "completion.png")
    criterion = ChamferLoss(squared=False, directions="mean")
    print(f"loss on unseen shapes: {criterion(before, whole):.4f} before, ", end="")
    print(f"{criterion(after, whole):.4f} after\nweights and picture: {folder}")


if __name__ == "__main__":
    main()
