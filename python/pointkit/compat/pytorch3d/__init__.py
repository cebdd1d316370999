"""In place of the point operators of `pytorch3d.ops` and `pytorch3d.loss`."""

from pointkit import _pickles
from pointkit.compat.pytorch3d._loss import chamfer_distance
from pointkit.compat.pytorch3d._ops import (
    KNN,
    ball_query,
    knn_gather,
    knn_points,
    sample_farthest_points,
)

__all__ = [
    "KNN",
    "ball_query",
    "chamfer_distance",
    "knn_gather",
    "knn_points",
    "sample_farthest_points",
]

_pickles.publish(__name__)
