"""In place of `mmcv._ext`. Most functions fill their caller's tensors, and ignore its sizes."""

from pointkit.compat.mmcv._ext.boxes import *  # noqa: F403
from pointkit.compat.mmcv._ext.losses import *  # noqa: F403
from pointkit.compat.mmcv._ext.points import *  # noqa: F403
from pointkit.compat.mmcv._ext.sparse import *  # noqa: F403
from pointkit.compat.mmcv._ext.voxels import *  # noqa: F403


def get_compiler_version() -> str:
    return "pointkit"


get_compiling_cuda_version = get_compiler_version
