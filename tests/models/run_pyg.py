"""Predicts and takes a training step with the `Net` of an example of PyTorch Geometric's.

pointkit run run_pyg.py EXAMPLE.py

The examples download ModelNet when they run, so only their imports and classes are taken.
"""

import ast
import sys
from pathlib import Path

import report
import scenes
import torch
from torch_geometric.data import Batch, Data


def main(file):
    tree, names = ast.parse(Path(file).read_text()), {}
    kept = ast.Import, ast.ImportFrom, ast.ClassDef
    tree.body = [node for node in tree.body if isinstance(node, kept)]
    exec(compile(tree, file, "exec"), names)
    report.prepare()
    model = names["Net"]() if "pointnet2_classification" in file else names["Net"](10)
    shapes = [scenes.shape(count) for count in (1024, 700, 1024, 900)]
    batch = Batch.from_data_list([Data(pos=torch.tensor(shape)) for shape in shapes])
    report.train_step(model, lambda: -model(batch)[:, 0].mean())
    with torch.no_grad(), report.timed("predict"):
        scores = model.eval()(batch)
    report.finish(scores)


if __name__ == "__main__":
    main(*sys.argv[1:])
