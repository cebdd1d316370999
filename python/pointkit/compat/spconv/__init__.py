"""In place of `spconv.pytorch`, with the weight layout of spconv 2."""

import sys as _sys

from pointkit import _pickles
from pointkit.compat.spconv._conv import (
    SparseConv1d,
    SparseConv2d,
    SparseConv3d,
    SparseConv4d,
    SparseConvolution,
    SparseConvTranspose1d,
    SparseConvTranspose2d,
    SparseConvTranspose3d,
    SparseConvTranspose4d,
    SparseInverseConv1d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SparseInverseConv4d,
    SubMConv1d,
    SubMConv2d,
    SubMConv3d,
    SubMConv4d,
)
from pointkit.compat.spconv._modules import (
    AddTable,
    AddTableMisaligned,
    ConcatTable,
    ConvAlgo,
    Identity,
    JoinTable,
    RemoveGrid,
    SparseBatchNorm,
    SparseIdentity,
    SparseModule,
    SparseReLU,
    SparseSequential,
    SparseSyncBatchNorm,
    ToDense,
    assign_name_for_sparse_modules,
    is_spconv_module,
)
from pointkit.compat.spconv._package import functional as functional
from pointkit.compat.spconv._pool import (
    SparseAvgPool1d,
    SparseAvgPool2d,
    SparseAvgPool3d,
    SparseGlobalAvgPool,
    SparseGlobalMaxPool,
    SparseMaxPool1d,
    SparseMaxPool2d,
    SparseMaxPool3d,
    SparseMaxPool4d,
)
from pointkit.compat.spconv._tensor import SparseConvTensor
from pointkit.compat.spconv._voxels import (
    Point2VoxelCPU3d,
    PointToVoxel,
    gather_features_by_pc_voxel_id,
)

__all__ = [
    "AddTable",
    "AddTableMisaligned",
    "ConcatTable",
    "ConvAlgo",
    "Identity",
    "JoinTable",
    "Point2VoxelCPU3d",
    "PointToVoxel",
    "RemoveGrid",
    "SparseAvgPool1d",
    "SparseAvgPool2d",
    "SparseAvgPool3d",
    "SparseBatchNorm",
    "SparseConv1d",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConv4d",
    "SparseConvTensor",
    "SparseConvTranspose1d",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseConvTranspose4d",
    "SparseConvolution",
    "SparseGlobalAvgPool",
    "SparseGlobalMaxPool",
    "SparseIdentity",
    "SparseInverseConv1d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseInverseConv4d",
    "SparseMaxPool1d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseMaxPool4d",
    "SparseModule",
    "SparseReLU",
    "SparseSequential",
    "SparseSyncBatchNorm",
    "SubMConv1d",
    "SubMConv2d",
    "SubMConv3d",
    "SubMConv4d",
    "ToDense",
    "assign_name_for_sparse_modules",
    "gather_features_by_pc_voxel_id",
    "is_spconv_module",
]

_pickles.publish(__name__)

# Code reaches these names through spconv's submodules too, as in `spconv.conv.SparseConvolution`.
_SUBMODULES = "conv", "core", "identity", "modules", "pool", "pytorch", "tables", "utils"
for _name in _SUBMODULES:
    globals()[_name] = _sys.modules[f"{__name__}.{_name}"] = _sys.modules[__name__]
