"""The functions and modules of `pointnet2_ops` 3.0. Features have their channels first."""

from pointkit import _pickles
from pointkit.compat.pointnet2_ops._modules import (
    PointnetFPModule,
    PointnetSAModule,
    PointnetSAModuleMSG,
    build_shared_mlp,
)
from pointkit.compat.pointnet2_ops._utils import (
    GroupAll,
    QueryAndGroup,
    ball_query,
    furthest_point_sample,
    gather_operation,
    grouping_operation,
    three_interpolate,
    three_nn,
)

__version__ = "3.0.0"
__all__ = [
    "GroupAll",
    "PointnetFPModule",
    "PointnetSAModule",
    "PointnetSAModuleMSG",
    "QueryAndGroup",
    "__version__",
    "ball_query",
    "build_shared_mlp",
    "furthest_point_sample",
    "gather_operation",
    "grouping_operation",
    "three_interpolate",
    "three_nn",
]

_pickles.publish(__name__)
