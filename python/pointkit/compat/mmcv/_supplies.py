from pointkit.compat._hook.library import Library

_AMENDED = (
    "diff_iou_rotated",
    "furthest_point_sample",
    "group_points",
    "knn",
    "points_in_boxes",
    "roiaware_pool3d",
    "voxelize",
)

LIBRARY = Library(
    witness="mmcv._ext",
    extensions={"mmcv._ext": "pointkit.compat.mmcv._ext"},
    modules={
        "mmdet3d.evaluation.functional.kitti_utils.rotate_iou": "pointkit.compat._shared.kitti"
    },
    amended={f"mmcv.ops.{name}": f"pointkit.compat.mmcv._amendments:{name}" for name in _AMENDED},
)
