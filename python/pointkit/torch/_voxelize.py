from typing import Any

from torch import Tensor

from pointkit._voxelize import HardVoxels, Voxels, _hard_voxelize, _voxelize
from pointkit.torch._coalesce import spread
from pointkit.torch._register import Gradients, register, register_result


def _backward(saved: Any, grad: Tensor) -> Gradients:
    # A point's cell does not change under a small move.
    return {"points": None, "features": spread(saved, grad) if "features" in saved.wants else None}


register(
    _voxelize,
    "new_features coords inverse sizes winners",
    backward=_backward,
    saves="inverse sizes winners",
    sums="features",
)
register(_hard_voxelize, "voxels coords num_points")
register_result(Voxels)
register_result(HardVoxels)
