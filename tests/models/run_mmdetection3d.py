"""Predicts and takes a training step: `pointkit run run_mmdetection3d.py CONFIG`."""

import sys
from pathlib import Path

import mmdet3d
import numpy as np
import report
import scenes
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import (
    DepthInstance3DBoxes,
    Det3DDataSample,
    LiDARInstance3DBoxes,
    PointData,
)
from mmengine import Config, init_default_scope
from mmengine.structures import InstanceData


def points_for(config):
    """As the config's own pipeline would load and sample them."""
    name = config.dataset_type
    kind = "kitti" if "Kitti" in name else "nuscenes" if "NuScenes" in name else "room"
    points, steps = scenes.sweep(kind), {step.type: step for step in config.train_pipeline}
    if name == "SUNRGBDDataset":
        points = np.column_stack([points[:, :3], points[:, 2] - points[:, 2].min()])
    for sampler in steps.keys() & {"PointSample", "IndoorPatchPointSample"}:
        points = scenes.sampled(points, steps[sampler].num_points)
    return kind, torch.tensor(points)


def batch(config):
    kind, points = points_for(config)
    form = DepthInstance3DBoxes if kind == "room" else LiDARInstance3DBoxes
    boxes = scenes.boxes_around(
        points.numpy(), [1, 0.8, 0.6] if kind == "room" else [3.9, 1.6, 1.5]
    )
    boxes = np.pad(boxes, [(0, 0), (0, 2 if kind == "nuscenes" else 0)])
    labels = torch.arange(len(boxes)) % len(config.class_names)
    truth = form(boxes, box_dim=boxes.shape[1], origin=(0.5, 0.5, 0.5))
    sample = Det3DDataSample(metainfo={"box_type_3d": form})
    sample.gt_instances_3d = InstanceData(bboxes_3d=truth, labels_3d=labels)
    sample.gt_pts_seg = PointData()
    if "Seg" in config.dataset_type:
        sample.gt_pts_seg.pts_semantic_mask = (points[:, 2] > points[:, 2].median()).long()
    return {"inputs": {"points": [points]}, "data_samples": [sample]}


def main(name):
    init_default_scope("mmdet3d")
    config = Config.fromfile(Path(mmdet3d.__file__).parent / ".mim" / "configs" / name)
    report.without_score_thresholds(config.model)
    report.prepare()
    model = MODELS.build(config.model).to("cuda" if torch.cuda.is_available() else "cpu")

    def compute_loss():
        return model.parse_losses(
            model(**model.data_preprocessor(batch(config), True), mode="loss")
        )[0]

    report.train_step(model, compute_loss)
    given = batch(config)
    if "Seg" in config.dataset_type:
        model.test_cfg.mode = "whole"
    with torch.no_grad(), report.timed("predict"):
        (found,) = model.eval().test_step(given)
    is_detector = "pred_instances_3d" in found
    report.finish(
        found.pred_instances_3d.bboxes_3d.tensor
        if is_detector
        else found.pts_seg_logits.pts_seg_logits
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
