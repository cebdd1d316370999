"""What only PyTorch has: modules and sparse tensors.

Importing this also registers the operators, as `torch.ops.pointkit`.
"""

from pointkit.torch import (  # noqa: F401
    _adaptive_max_pool3d,
    _adjacent_difference,
    _chamfer,
    _coalesce_sparse,
    _farthest_point_sample,
    _group_points,
    _neighbours,
    _stack_group_points,
    _unique,
    _voxelize,
)
from pointkit.torch._coalesce import coalesce
from pointkit.torch._modules import AdaptiveMaxPool3d, ChamferLoss

__all__ = ["AdaptiveMaxPool3d", "ChamferLoss", "coalesce"]
