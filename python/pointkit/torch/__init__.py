"""What only PyTorch has: modules and sparse tensors.

Importing this also registers the operators, as `torch.ops.pointkit`.
"""

from pointkit import _pickles
from pointkit._calls.torch import register as _register  # noqa: F401
from pointkit.torch._modules import AdaptiveMaxPool3d, ChamferLoss
from pointkit.torch._sparse import coalesce

__all__ = ["AdaptiveMaxPool3d", "ChamferLoss", "coalesce"]

_pickles.publish(__name__)
_pickles.keep_old_paths(__name__, ["_coalesce"])
