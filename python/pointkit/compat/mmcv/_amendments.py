"""For each of these modules of `mmcv.ops`, the names that are replaced above `mmcv._ext`."""

from types import SimpleNamespace

from pointkit.compat.mmcv import _boxes, _grouping, _search, _voxels

# Their results are large, and copying them into the caller's zeros takes longer than making them.
group_points = SimpleNamespace(
    grouping_operation=_grouping.grouping_operation, QueryAndGroup=_grouping.QueryAndGroup
)
voxelize = SimpleNamespace(voxelization=_voxels.voxelization)

# Their Python asks for a GPU.
furthest_point_sample = SimpleNamespace(furthest_point_sample=_search.furthest_point_sample)
knn = SimpleNamespace(knn=_search.knn)
points_in_boxes = SimpleNamespace(
    points_in_boxes_all=_boxes.points_in_boxes_all, points_in_boxes_part=_boxes.points_in_boxes_part
)

# Their kernels hand each other tables that only their own method has.
diff_iou_rotated = SimpleNamespace(
    diff_iou_rotated_2d=_boxes.diff_iou_rotated_2d, diff_iou_rotated_3d=_boxes.diff_iou_rotated_3d
)
roiaware_pool3d = SimpleNamespace(RoIAwarePool3dFunction=SimpleNamespace(apply=_boxes.pool_rois))
