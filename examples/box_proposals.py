"""A detector's second stage on a sweep: proposals, NMS, each box's points, and pooled features.

No network is involved: proposals are scattered around whatever stands on the road, and scored by
the points that they hold. It needs matplotlib.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

import pointkit
from sweeps import SWEEP_HELP, read_sweep

Floats = NDArray[np.float32]

CAR = [4.2, 1.9, 1.6]


def noisy_proposals(standing: Floats, rng: np.random.Generator) -> Floats:
    centres = standing[pointkit.farthest_point_sample(standing, 150)].repeat(40, axis=0)
    boxes = np.zeros((len(centres), 7), np.float32)
    boxes[:, :2] = rng.normal(centres[:, :2], 0.7)
    boxes[:, 2] = 0.3 + CAR[2] / 2
    boxes[:, 3:6] = rng.normal(CAR, 0.1, (len(boxes), 3))
    boxes[:, 6] = rng.uniform(0, np.pi, len(boxes))
    return boxes


def draw(points: Floats, proposals: Floats, kept: Floats, pooled: Floats, path: Path) -> None:
    figure = Figure(figsize=(13, 8), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=[8, 5])
    scene, cells = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    axes = scene.subplots()
    owner = pointkit.points_in_boxes(points, kept)
    rest, held = points[owner < 0], points[owner >= 0]
    axes.scatter(rest[:, 0], rest[:, 1], s=0.2, color="0.7", linewidths=0)
    axes.scatter(held[:, 0], held[:, 1], s=1, c=owner[owner >= 0] % 10, cmap="tab10", linewidths=0)
    for boxes, alpha in ((proposals[::10], 0.06), (kept, 1)):
        for x, y, _, length, width, _, yaw in boxes:
            corner, angle = (x - length / 2, y - width / 2), np.degrees(yaw)
            box = Rectangle(corner, length, width, angle=angle, rotation_point="center")
            box.set(fill=False, alpha=alpha, linewidth=0.8)
            axes.add_patch(box)
    axes.set(aspect=1, xlabel="x (m)", ylabel="y (m)", title="Kept boxes and their points")
    cells.suptitle("The best boxes from above: each cell's highest point")
    for panel, heights in zip(cells.subplots(5, 2).flat, pooled, strict=False):
        panel.imshow(heights[:, :, 0, 0].T, origin="lower", vmin=0, vmax=2)
        panel.set_axis_off()
    with path.open("xb") as file:
        figure.savefig(file, format="png", dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", help=SWEEP_HELP)
    parser.add_argument("--out", type=Path, default=Path("boxes.png"), help="a new PNG file")
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists; choose another --out")
    points = read_sweep(arguments.sweep)
    standing = points[(points[:, 2] > 0.4) & (points[:, 2] < 1.8)]
    proposals = noisy_proposals(standing, np.random.default_rng(0))

    scores = pointkit.box_query(proposals, standing, 0).num_points.astype(np.float32)
    kept = proposals[pointkit.nms(proposals, scores, 0.01, bev=True, max_kept=30)]
    idx, num_points = pointkit.box_query(kept, points, 512)
    samples = pointkit.group_points(points, idx)
    pooled = pointkit.roi_pool(kept, points, points[:, 2:], (14, 7, 1))

    print(f"kept {len(kept)} of {len(proposals)} proposals, which hold {num_points.sum()} points")
    print(f"each box's first points: {samples.shape}; its pooled heights: {pooled.shape}")
    draw(points, proposals, kept, pooled, arguments.out)
    print(f"drew {arguments.out}")


if __name__ == "__main__":
    main()
