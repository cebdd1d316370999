"""Stores what users can with the installed release: `python store.py FOLDER`.

The files of each release are made once, by that release, and must load for ever after.
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

import pointkit
from pointkit.compat import mmcv, openpcdet, pytorch3d

MODULES = ["pointkit", "pointkit.torch", *(m.__name__ for m in (mmcv, openpcdet, pytorch3d))]
BOUNDS = [0, 0, 0, 4, 4, 4]
POINT_FILES = [".ply", ".las", ".laz", ".npy", ".csv", ".pts"]
FIELDS = {"intensity": np.arange(6), "red": np.arange(6, dtype=np.uint8) * 50, "error": np.ones(6)}


def cloud(rows):
    return np.float32(np.arange(rows * 3).reshape(rows, 3) * 7 % 11) / 3


def public_names():
    """Models hold functions and classes too, and those are pickled by name."""
    return {
        (module.__name__, name): getattr(module, name)
        for module in map(import_module, MODULES)
        for name in module.__all__
        if callable(getattr(module, name))
    }


def results(x, y):
    found = pointkit.chamfer_distance(x, y)
    rows = pointkit.voxelize(x, 2).inverse
    return [
        found,
        pointkit.chamfer_distance_grad(x, y, *found[2:], *found[:2]),
        pointkit.knn(x, y, 2),
        pointkit.query_and_group(x, y, None, 2, 2),
        pointkit.adaptive_max_pool3d(x[None, None], 1),
        pointkit.coalesce(rows[:, None], x),
        pointkit.coalesce_sparse(9, rows, rows[:, None], x),
        pointkit.unique(rows),
        pointkit.voxelize(x, 2),
        pointkit.hard_voxelize(x, 2, BOUNDS, 2, 3),
    ]


def arrays():
    x, y = cloud(6), cloud(9)[::-1] + 0.25
    return {
        "results": results(x, y),
        "comparison": pointkit.compare(x, y, thresholds=[1]),
        "index": pointkit.Index(y, counts=[4, 5]),
    }


def tensors():
    x = torch.from_numpy(cloud(6))
    return {
        "results": [*results(x, x + 1), pytorch3d.knn_points(x[None], x[None], K=2)],
        "index": pointkit.Index(x),
        "model": torch.nn.ModuleList(
            [
                pointkit.torch.ChamferLoss(squared=False, directions="mean"),
                pointkit.torch.AdaptiveMaxPool3d((1, None, 2), True),
                mmcv.QueryAndGroup(2.0, 2, min_radius=0.5),
                mmcv.GroupAll(),
                mmcv.Voxelization([2, 2, 2], BOUNDS, 2),
                mmcv.DynamicScatter([2, 2, 2], BOUNDS, True),
                openpcdet.QueryAndGroup(2.0, 2),
            ]
        ),
    }


class Program(torch.nn.Module):
    """With every choice that a schema holds as a number."""

    def forward(self, x, y):
        pair = torch.stack([x, x + 1]), torch.stack([y, y])
        choices = [("sum", "none"), ("mean", "sum"), ("x_to_y", "mean")]
        return (
            [pointkit.chamfer_loss(*pair, directions=d, reduction=r) for d, r in choices],
            [pointkit.ball_query(x, y, 3, 2, order=order) for order in ("index", "nearest")],
            [pointkit.voxelize(x, 3, reduce=reduce) for reduce in ("sum", "mean", "max", "min")],
            pointkit.knn(x, y, 2, norm=1),
            pointkit.gather_points(y, pointkit.farthest_point_sample(y, 3)),
        )


def program_inputs():
    return torch.from_numpy(cloud(6)), torch.from_numpy(cloud(9)[::-1] + 0.25)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    (folder / "names.pickle").write_bytes(pickle.dumps(public_names()))
    (folder / "arrays.pickle").write_bytes(pickle.dumps(arrays()))
    for suffix in POINT_FILES:
        pointkit.write_points(folder / f"points{suffix}", cloud(6), fields=FIELDS)
    torch.save(tensors(), folder / "tensors.pt")
    torch.save(pointkit.knn(*program_inputs(), 2), folder / "neighbours.pt")
    program = torch.export.export(Program(), program_inputs())
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # has the paths of this machine
    torch.export.save(program, folder / "program.pt2")
