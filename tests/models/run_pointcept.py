"""Predicts and takes a training step. In Pointcept's checkout, with that on PYTHONPATH:

pointkit run --cuda-as-cpu run_pointcept.py CONFIG
"""

import sys

import numpy as np
import report
import scenes
import torch
from pointcept.models import build_model
from pointcept.utils.config import Config

import pointkit


def batch(channels):
    """Two parts of a room, each in voxels."""
    room = scenes.sweep("room")[:, :3]
    parts = [part - part.min(0) for part in np.array_split(room[room[:, 0].argsort()], 2)]
    voxels = [pointkit.voxelize(part, 0.04) for part in parts]
    coord = torch.tensor(np.concatenate([each.features for each in voxels]))
    return {
        "coord": coord,
        "grid_coord": torch.tensor(np.concatenate([each.coords for each in voxels])),
        "feat": coord.repeat(1, channels // 3),
        "offset": torch.tensor([len(each.coords) for each in voxels]).cumsum(0),
        "segment": (coord[:, 2] * 4).long().clamp(max=19),
    }


def main(name):
    config = Config.fromfile(f"configs/{name}").model
    if "enable_flash" in config.backbone:
        config.backbone.enable_flash = False
    report.prepare()
    model, given = build_model(config), batch(config.backbone.in_channels)
    report.train_step(model, lambda: model(dict(given))["loss"])
    with torch.no_grad(), report.timed("predict"):
        scores = model.eval()(dict(given))["seg_logits"]
    report.finish(scores)


if __name__ == "__main__":
    main(*sys.argv[1:])
