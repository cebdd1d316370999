"""Predicts and takes a training step. In PoinTr's checkout, with that on PYTHONPATH:

pointkit run --cuda-as-cpu run_pointr.py CONFIG
"""

import sys

import numpy as np
import report
import scenes
import torch
from utils.config import cfg_from_yaml_file

from models import build_model_from_cfg


def main(name):
    report.prepare()
    model = build_model_from_cfg(cfg_from_yaml_file(f"cfgs/{name}").model)
    whole = np.stack([scenes.shape(16384), -scenes.shape(16384)])
    # Padded with zeros, as its data sets do.
    part = torch.tensor(np.pad(whole[:, :1800], [(0, 0), (0, 248), (0, 0)]))
    report.train_step(model, lambda: sum(model.get_loss(model(part), torch.tensor(whole), 0)[:2]))
    with torch.no_grad(), report.timed("predict"):
        dense = model.eval()(part)[-1]
    report.finish(dense)


if __name__ == "__main__":
    main(*sys.argv[1:])
