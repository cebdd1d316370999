"""The sweep that an example works on."""

import numpy as np
from numpy.typing import NDArray

import pointkit

SWEEP_HELP = "a LiDAR sweep in metres with z up, such as a KITTI .bin"


def read_sweep(path: str, level: bool = True) -> NDArray[np.float32]:
    """Its points within 40 m of the sensor, with z above the road if `level`."""
    points: NDArray[np.float32] = pointkit.read_points(path).astype(np.float32)
    points = points.compress(np.linalg.norm(points, axis=1) < 40, axis=0)
    if level:
        points[:, 2] -= np.percentile(points[:, 2], 25)
    return points
