"""Predicts and takes a training step. In OpenPCDet's `tools`, with the checkout on PYTHONPATH:

pointkit run --cuda-as-cpu run_openpcdet.py CONFIG
"""

import sys
from pathlib import Path

import numpy as np
import report
import scenes
import torch
from pcdet.config import cfg, cfg_from_yaml_file
from pcdet.datasets import DatasetTemplate
from pcdet.models import build_network, load_data_to_gpu


def batch(dataset):
    is_kitti = "Kitti" in cfg.DATA_CONFIG.DATASET
    points = scenes.sweep("kitti" if is_kitti else "nuscenes")
    boxes = scenes.boxes_around(points, [3.9, 1.6, 1.5])
    sample = {
        "points": np.pad(points, [(0, 0), (0, 1)])[
            :, : len(cfg.DATA_CONFIG.POINT_FEATURE_ENCODING.src_feature_list)
        ],
        "gt_boxes": np.pad(boxes, [(0, 0), (0, 2 if "NuScenes" in cfg.DATA_CONFIG.DATASET else 0)]),
        "gt_names": np.resize(cfg.CLASS_NAMES, len(boxes)),
    }
    collated = dataset.collate_batch([dataset.prepare_data(sample)])
    load_data_to_gpu(collated)
    return collated


def main(name):
    cfg_from_yaml_file(f"cfgs/{name}", cfg)
    # Not for training, where it would augment from a database of objects.
    dataset = DatasetTemplate(cfg.DATA_CONFIG, cfg.CLASS_NAMES, training=False, root_path=Path())
    np.random.seed(0)  # noqa: NPY002 - OpenPCDet draws from this generator
    report.without_score_thresholds(cfg.MODEL)
    report.prepare()
    model = build_network(cfg.MODEL, len(cfg.CLASS_NAMES), dataset).cuda()
    given = batch(dataset)
    report.train_step(model, lambda: model(given)[0]["loss"].mean())
    given = batch(dataset)
    with torch.no_grad(), report.timed("predict"):
        (found,), _ = model.eval()(given)
    report.finish(found["pred_boxes"])


if __name__ == "__main__":
    main(*sys.argv[1:])
