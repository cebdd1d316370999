"""In place of `pcdet.ops.pointnet2.pointnet2_stack.pointnet2_utils`. Clouds are stacked, (N, 3)."""

from pointkit import _pickles
from pointkit.compat.openpcdet._stack import (
    QueryAndGroup,
    ball_query,
    farthest_point_sample,
    furthest_point_sample,
    grouping_operation,
    stack_farthest_point_sample,
    three_interpolate,
    three_nn,
)

__all__ = [
    "QueryAndGroup",
    "ball_query",
    "farthest_point_sample",
    "furthest_point_sample",
    "grouping_operation",
    "stack_farthest_point_sample",
    "three_interpolate",
    "three_nn",
]

_pickles.publish(__name__)
