"""In place of the point operators of `mmcv.ops`."""

from pointkit import _pickles
from pointkit.compat.mmcv._grouping import (
    GroupAll,
    QueryAndGroup,
    gather_points,
    grouping_operation,
    three_interpolate,
)
from pointkit.compat.mmcv._search import (
    ball_query,
    chamfer_distance,
    furthest_point_sample,
    furthest_point_sample_with_dist,
    knn,
    three_nn,
)
from pointkit.compat.mmcv._voxels import DynamicScatter, Voxelization, dynamic_scatter, voxelization

__all__ = [
    "DynamicScatter",
    "GroupAll",
    "QueryAndGroup",
    "Voxelization",
    "ball_query",
    "chamfer_distance",
    "dynamic_scatter",
    "furthest_point_sample",
    "furthest_point_sample_with_dist",
    "gather_points",
    "grouping_operation",
    "knn",
    "three_interpolate",
    "three_nn",
    "voxelization",
]

_pickles.publish(__name__)
