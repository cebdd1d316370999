"""Rigid alignment by descending the Chamfer gradient."""

from dataclasses import dataclass

import numpy as np

import pointkit
from pointkit._calls.types import Array

STEPS = 60
_MOMENTUM = 0.7
# Pairs farther apart than this count less: only one sweep may have seen that surface. It shrinks
# over the descent, from a car's travel between two sweeps to about a voxel.
_TRUSTED_METRES = np.geomspace(2.0, 0.25, STEPS)


@dataclass
class Motion:
    """Travel on level ground: a turn about the z axis, in radians, then a shift in x and y."""

    shift: Array
    yaw: float

    def apply(self, points: Array) -> Array:
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        x, y, z = points.T
        turned = np.stack([cos * x - sin * y, sin * x + cos * y], axis=1)
        return np.column_stack([turned + self.shift, z]).astype(points.dtype)

    def __str__(self) -> str:
        x, y = self.shift
        return f"x {x:+.3f} m, y {y:+.3f} m, yaw {np.degrees(self.yaw):+.2f} deg"


def align(source: Array, target: Array) -> Motion:
    """The motion that lays `source` on `target`, if that is within about two metres."""
    pose, velocity = np.zeros(3), np.zeros(3)
    # Turning about the centre keeps the gradients of the turn and of the shift apart.
    centre = source.mean(axis=0)
    source, target = source - centre, target - centre
    for trusted in _TRUSTED_METRES:
        moved = Motion(pose[:2], pose[2]).apply(source)
        found = pointkit.chamfer_distance(moved, target)
        weight1, weight2 = ((1 + dist / float(trusted) ** 2) ** -2 for dist in found[:2])
        gradient = pointkit.chamfer_distance_grad(
            moved, target, found.idx1, found.idx2, weight1, weight2
        ).grad_xyz1
        x, y = (moved[:, :2] - pose[:2]).T
        torque = np.sum(x * gradient[:, 1] - y * gradient[:, 0])
        # Dividing by the curvature gives steps in metres and radians, whatever the scene.
        mass = weight1.sum() + weight2.sum()
        arms = x * x + y * y + trusted**2
        inertia = np.sum(weight1 * arms) + np.sum(weight2 * arms[found.idx2])
        step = np.append(gradient[:, :2].sum(axis=0) / mass, torque / inertia) / 2
        velocity = _MOMENTUM * velocity - step
        pose += velocity
    turned_centre = Motion(np.zeros(2), pose[2]).apply(centre[None])[0]
    return Motion(pose[:2] + (centre - turned_centre)[:2], pose[2])
