"""A generated street, for when there is no real sweep."""

import numpy as np

from pointkit._calls.types import Array

_SENSOR_HEIGHT = 1.7


def _box_walls(rng: np.random.Generator, corner: Array, size: Array, count: int) -> Array:
    unit = rng.random((count, 3))
    across_x = rng.random(count) < size[1] / (size[0] + size[1])
    unit[np.arange(count), np.where(across_x, 0, 1)] = rng.integers(0, 2, count)
    return corner + unit * size


def street_sweep(seed: int) -> Array:
    """About 120,000 points on a road, houses, cars and posts. The seed changes only the points."""
    layout, rng = np.random.default_rng(2), np.random.default_rng(seed)
    boxes = []
    for side in (-1, 1):
        for x in range(-40, 40, 16):
            house = [layout.uniform(8, 13), 6, layout.uniform(3, 8)]
            boxes.append(([x, side * layout.uniform(12, 15) - 3, 0], house, 6000))
            boxes.append(([x + layout.uniform(0, 8), side * 4 - 0.9, 0], [4.2, 1.8, 1.5], 1500))
            boxes.append(([x + layout.uniform(0, 15), side * 7, 0], [0.3, 0.3, 5], 500))
    road = rng.uniform([-42, -19, 0], [42, 19, 0], (40_000, 3))
    walls = [_box_walls(rng, np.array(corner), np.array(size), n) for corner, size, n in boxes]
    points = np.concatenate([road, *walls])
    return points + rng.normal([0, 0, -_SENSOR_HEIGHT], 0.01, points.shape)
