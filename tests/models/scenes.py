"""Sweeps for the models, real where there are any, with boxes that stand for their objects."""

import os
from pathlib import Path

import numpy as np

import pointkit
from pointkit._cli.street import street_sweep

DATA = Path(os.environ.get("POINTKIT_DATA", Path(__file__).parents[3] / "shared" / "data"))
FILES = {
    "kitti": "kitti_object_000000.bin",
    "nuscenes": "nuscenes_sweep.bin",
    "room": "sunrgbd_room.bin",
}
COLUMNS = {"kitti": 4, "nuscenes": 5, "room": 6}


def sweep(kind):
    file = DATA / "clouds" / FILES[kind]
    if file.exists():
        points = np.fromfile(file, np.float32).reshape(-1, COLUMNS[kind])
    else:
        places = street_sweep(0)[::4] / (10 if kind == "room" else 1)
        points = np.pad(places, [(0, 0), (0, COLUMNS[kind] - 3)]).astype(np.float32)
    if kind != "kitti":
        return points
    x, y, z = points[:, :3].T
    return points[(x > 2) & (x < 69) & (np.abs(y) < np.minimum(x, 39)) & (z > -3) & (z < 1)]


def sampled(points, count):
    return points[np.random.default_rng(0).choice(len(points), count, replace=count > len(points))]


def shape(count):
    """The room, inside a unit cube about the origin."""
    points = sampled(sweep("room")[:, :3], count)
    points = points - points.mean(0)
    return points / (2 * np.abs(points).max())


def boxes_around(points, size, count=6):
    """Not labels: boxes at random points, about their centres, so that each holds some."""
    rng = np.random.default_rng(0)
    centres = points[rng.choice(len(points), 50 * count), :3]
    boxes = np.column_stack(
        [centres, np.tile(size, (len(centres), 1)), rng.uniform(-3, 3, len(centres))]
    )
    scores = -np.abs(centres[:, 2] - np.percentile(points[:, 2], 20) - size[2] / 2)
    return boxes[pointkit.nms(boxes, scores, 0, bev=True, max_kept=count)].astype(np.float32)
