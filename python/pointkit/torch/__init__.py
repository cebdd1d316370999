"""What only PyTorch has: modules and sparse tensors.

Importing this also registers the operators, as `torch.ops.pointkit`.
"""

from pointkit import _pickles
from pointkit._ops.boxes import torch_rules as _boxes  # noqa: F401
from pointkit._ops.conv import torch_rules as _conv  # noqa: F401
from pointkit._ops.gather import torch_rules as _gather  # noqa: F401
from pointkit._ops.pooling import torch_rules as _pooling  # noqa: F401
from pointkit._ops.search import torch_rules as _search  # noqa: F401
from pointkit._ops.voxels import torch_rules as _voxels  # noqa: F401
from pointkit.torch._modules import AdaptiveMaxPool3d, ChamferLoss
from pointkit.torch._sparse import coalesce

__all__ = ["AdaptiveMaxPool3d", "ChamferLoss", "coalesce"]

_pickles.publish(__name__)
_pickles.keep_old_paths(__name__, ["_coalesce"])
