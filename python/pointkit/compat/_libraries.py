"""Which of a library's modules `install` supplies or amends, and from where.

A source is a module of ours, or after a colon a namespace in one. None is imported before it is
needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

_OURS = "pointkit.compat"
_KITTI = f"{_OURS}._kitti"
_SCRIPTED = f"{_OURS}._scripted:module"
NOTHING = f"{_OURS}._libraries:_Nothing"


class _Nothing:
    """For a module of which nothing is covered."""


@dataclass(frozen=True)
class Library:
    # The library is installed if this module is. Without one, each module speaks for itself.
    witness: str | None
    # Modules that stand in whole. A name that the source lacks is a function that raises.
    extensions: Mapping[str, str] = field(default_factory=dict)
    # The same, where code tries for names that may be missing.
    modules: Mapping[str, str] = field(default_factory=dict)
    # The library's own Python modules, which get the source's names after they have run. They run
    # inside its `_while_running()`, if it has that.
    amended: Mapping[str, str] = field(default_factory=dict)
    # Other libraries' modules that look for this one once, when they are imported.
    readers: tuple[str, ...] = ()


def _with_submodules(package: str, submodules: str) -> dict[str, str]:
    """Each has all names of our package of that name."""
    names = [package, *(f"{package}.{name}" for name in submodules.split())]
    return dict.fromkeys(names, f"{_OURS}.{package}")


_MMCV, _PCDET, _SPCONV = (f"{_OURS}.{name}" for name in ("mmcv", "openpcdet", "spconv"))
_STACK, _BATCH = (f"pcdet.ops.pointnet2.pointnet2_{layout}" for layout in ("stack", "batch"))
_AWARE, _POINT = (f"pcdet.ops.roi{kind}_pool3d.roi{kind}_pool3d" for kind in ("aware", "point"))

LIBRARIES = {
    "mmcv": Library(
        witness="mmcv._ext",
        extensions={"mmcv._ext": f"{_MMCV}._ext"},
        modules={"mmdet3d.evaluation.functional.kitti_utils.rotate_iou": _KITTI},
        amended={
            f"mmcv.ops.{name}": f"{_MMCV}._amendments:{name}"
            for name in (
                "diff_iou_rotated",
                "furthest_point_sample",
                "group_points",
                "knn",
                "points_in_boxes",
                "roiaware_pool3d",
                "voxelize",
            )
        },
    ),
    "openpcdet": Library(
        witness="pcdet.ops.iou3d_nms.iou3d_nms_cuda",
        extensions={
            "pcdet.ops.bev_pool.bev_pool_ext": NOTHING,
            "pcdet.ops.ingroup_inds.ingroup_inds_cuda": f"{_PCDET}._groups",
            "pcdet.ops.iou3d_nms.iou3d_nms_cuda": f"{_PCDET}._iou3d_nms",
            f"{_AWARE}_cuda": f"{_PCDET}._rois:roiaware_pool3d_cuda",
            f"{_POINT}_cuda": f"{_PCDET}._rois:roipoint_pool3d_cuda",
            f"{_BATCH}.pointnet2_batch_cuda": f"{_PCDET}._batch_cuda",
            f"{_STACK}.pointnet2_stack_cuda": f"{_PCDET}._stack_cuda",
        },
        modules={
            "pcdet.datasets.kitti.kitti_object_eval_python.rotate_iou": _KITTI,
            "pcdet.datasets.once.once_eval.iou_utils": _KITTI,
        },
        amended={
            "pcdet.datasets.argo2.argo2_utils.so3": _SCRIPTED,
            f"{_AWARE}_utils": f"{_PCDET}._rois:roiaware_pool3d_utils",
            f"{_BATCH}.pointnet2_utils": f"{_PCDET}._batch_cuda:pointnet2_utils",
            f"{_STACK}.pointnet2_utils": f"{_PCDET}._stack_cuda:pointnet2_utils",
        },
    ),
    "spconv": Library(
        witness="spconv",
        extensions={
            f"spconv.pytorch.{name}": NOTHING
            for name in ("functional", "hash", "ops", "quantization")
        },
        modules={
            "cumm": NOTHING,
            "cumm.tensorview": f"{_SPCONV}._package:tensorview",
            "spconv": f"{_SPCONV}._package:spconv",
            "spconv.constants": NOTHING,
            **{f"spconv.{name}": _SPCONV for name in ("core", "pytorch", "utils")},
            **{
                f"spconv.pytorch.{name}": _SPCONV
                for name in ("conv", "core", "identity", "modules", "pool", "tables", "utils")
            },
        },
        readers=("mmdet3d.models.layers.spconv", "pcdet.datasets.processor.data_processor"),
    ),
    "pyg_lib": Library(
        witness="pyg_lib",
        extensions={"pyg_lib.sampler": NOTHING},
        modules={"pyg_lib": f"{_OURS}._pyg_lib:package", "pyg_lib.ops": f"{_OURS}._pyg_lib:ops"},
        amended={"torch_geometric": _SCRIPTED}
        | {
            f"torch_geometric.{name}": f"{_OURS}._pyg:without_pyg_lib"
            for name in (
                "nn.models.node2vec",
                "nn.to_hetero_module",
                "sampler.neighbor_sampler",
                "utils.dropout",
            )
        },
        readers=("torch_geometric.typing",),
    ),
    "torch_cluster": Library(
        witness="torch_cluster",
        extensions=_with_submodules("torch_cluster", "fps graclus grid knn nearest radius rw"),
    ),
    "torch_scatter": Library(
        witness="torch_scatter",
        modules=_with_submodules(
            "torch_scatter",
            "composite composite.logsumexp composite.softmax composite.std scatter segment_coo "
            "segment_csr utils",
        ),
        amended={"torch_geometric.typing": f"{_OURS}._pyg:typing"},
    ),
    "pointops": Library(
        witness="pointops",
        extensions={"pointops": f"{_OURS}.pointops"},
        amended={"pointcept.models": _SCRIPTED},
    ),
    "pointnet2_ops": Library(
        witness="pointnet2_ops",
        extensions={"pointnet2_ops._ext": NOTHING},
        modules=_with_submodules("pointnet2_ops", "pointnet2_modules pointnet2_utils"),
    ),
    "pointr": Library(
        witness=None,
        extensions={
            "chamfer": f"{_OURS}._pointr",
            **dict.fromkeys(
                ("cubic_feature_sampling", "emd", "gridding", "gridding_distance"), NOTHING
            ),
        },
    ),
}

# OpenPCDet's build writes this file, and the package does not import without it.
GENERATED = {"pcdet.version": f"{_OURS}._libraries:_OpenPcdetVersion"}


class _OpenPcdetVersion:
    __version__ = "0.6.0"
