"""Fast, exact and reproducible point-cloud and sparse-voxel operators."""

import importlib as _importlib
import types as _types

from pointkit import _pickles
from pointkit._compare import Comparison, compare
from pointkit._core import __version__
from pointkit._io.read import read_points
from pointkit._io.write import write_points
from pointkit._ops.boxes.nms import nms
from pointkit._ops.boxes.overlap import (
    BoxGradients,
    box_iou,
    box_iou_grad,
    box_overlap,
    box_overlap_grad,
)
from pointkit._ops.boxes.points_in_boxes import BoxPoints, box_query, points_in_boxes
from pointkit._ops.boxes.roi_pool import roi_pool, roi_pool_grad
from pointkit._ops.conv.kernel_map import KernelMap, kernel_map
from pointkit._ops.conv.sparse_conv import ConvGradients, sparse_conv, sparse_conv_grad
from pointkit._ops.gather.gradients import (
    GroupedGradients,
    WeightedGradients,
    gather_points_grad,
    group_points_grad,
    query_and_group_grad,
    weighted_gather_grad,
)
from pointkit._ops.gather.group_points import (
    Grouped,
    gather_points,
    group_points,
    query_and_group,
    weighted_gather,
)
from pointkit._ops.gather.stack_group_points import stack_group_points, stack_group_points_grad
from pointkit._ops.pooling.adaptive_max_pool3d import (
    Pooled,
    adaptive_max_pool3d,
    adaptive_max_pool3d_grad,
)
from pointkit._ops.search.chamfer import (
    ChamferDistance,
    ChamferGradients,
    chamfer_distance,
    chamfer_distance_grad,
    chamfer_loss,
    chamfer_loss_grad,
)
from pointkit._ops.search.farthest_point_sample import farthest_point_sample
from pointkit._ops.search.index import Index
from pointkit._ops.search.neighbours import (
    NeighbourGradients,
    Neighbours,
    ball_query,
    knn,
    knn_grad,
)
from pointkit._ops.voxels.adjacent_difference import adjacent_difference
from pointkit._ops.voxels.coalesce import Coalesced, coalesce
from pointkit._ops.voxels.coalesce_sparse import SparseEntries, coalesce_sparse
from pointkit._ops.voxels.scatter import Scattered, scatter, scatter_grad
from pointkit._ops.voxels.unique import Unique, unique, unique_consecutive
from pointkit._ops.voxels.voxel_query import voxel_query
from pointkit._ops.voxels.voxelize import HardVoxels, Voxels, hard_voxelize, voxel_cells, voxelize
from pointkit._settings import BuildInfo, build_info, get_num_threads, set_num_threads

__all__ = [
    "BoxGradients",
    "BoxPoints",
    "BuildInfo",
    "ChamferDistance",
    "ChamferGradients",
    "Coalesced",
    "Comparison",
    "ConvGradients",
    "Grouped",
    "GroupedGradients",
    "HardVoxels",
    "Index",
    "KernelMap",
    "NeighbourGradients",
    "Neighbours",
    "Pooled",
    "Scattered",
    "SparseEntries",
    "Unique",
    "Voxels",
    "WeightedGradients",
    "__version__",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_grad",
    "adjacent_difference",
    "ball_query",
    "box_iou",
    "box_iou_grad",
    "box_overlap",
    "box_overlap_grad",
    "box_query",
    "build_info",
    "chamfer_distance",
    "chamfer_distance_grad",
    "chamfer_loss",
    "chamfer_loss_grad",
    "coalesce",
    "coalesce_sparse",
    "compare",
    "farthest_point_sample",
    "gather_points",
    "gather_points_grad",
    "get_num_threads",
    "group_points",
    "group_points_grad",
    "hard_voxelize",
    "kernel_map",
    "knn",
    "knn_grad",
    "nms",
    "points_in_boxes",
    "query_and_group",
    "query_and_group_grad",
    "read_points",
    "roi_pool",
    "roi_pool_grad",
    "scatter",
    "scatter_grad",
    "set_num_threads",
    "sparse_conv",
    "sparse_conv_grad",
    "stack_group_points",
    "stack_group_points_grad",
    "unique",
    "unique_consecutive",
    "voxel_cells",
    "voxel_query",
    "voxelize",
    "weighted_gather",
    "weighted_gather_grad",
    "write_points",
]

_pickles.publish(__name__)
_pickles.keep_old_paths(
    __name__,
    [
        "_adaptive_max_pool3d",
        "_adjacent_difference",
        "_chamfer",
        "_coalesce",
        "_coalesce_sparse",
        "_farthest_point_sample",
        "_group_points",
        "_neighbours",
        "_stack_group_points",
        "_unique",
        "_voxelize",
    ],
)
_pickles.keep_old_paths(
    __name__, ["_index"], _rebuild=lambda points, counts: Index(points, counts=counts)
)


def __getattr__(name: str) -> _types.ModuleType:
    if name != "torch":  # imported on first use, because it imports PyTorch
        raise AttributeError(f"module 'pointkit' has no attribute {name!r}")
    return _importlib.import_module("pointkit.torch")
