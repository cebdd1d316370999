"""Compares the drop-ins with a real library, which runs in an environment of its own.

    python tools/peer_check.py pytorch3d|mmcv|torch_cluster|torch_scatter ITS_PYTHON DATA_FOLDER

The same cases run under both interpreters, so this file must work on Python 3.9.
"""

import importlib
import itertools
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

CASES = 200


def scan(data, name, columns=4):
    return torch.from_numpy(
        np.fromfile(f"{data}/clouds/{name}.bin", np.float32).reshape(-1, columns)
    )


def pytorch3d_cases(ops, data):
    """A name, a function, and its arguments. Those on real clouds are timed."""
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        batch, n, m, d, k = (int(rng.integers(1, high)) for high in (4, 90, 90, 6, 12))
        # Rounded clouds are full of ties, and of equal coordinates.
        x, y = (
            torch.tensor(rng.normal(size=(batch, size, d)).round(8 * (seed % 2))).float()
            for size in (n, m)
        )
        # Rounded normals can be perpendicular, where the gradient's sign hangs on the last bit.
        normals = [torch.tensor(rng.normal(size=(batch, size, d))).float() for size in (n, m)]
        lengths = [
            torch.tensor(rng.integers(0, size + 1, batch)) if seed % 3 else None for size in (n, m)
        ]
        norm, weights = (
            int(rng.integers(1, 3)),
            torch.tensor(rng.random(batch)).float() if seed % 5 else None,
        )
        yield "knn_points", ops.knn_points, (x, y, *lengths, norm, k, -1, True)
        yield (
            "knn_gather",
            ops.knn_gather,
            (y, torch.tensor(rng.integers(0, m, (batch, n, k))), lengths[1]),
        )
        yield "ball_query", ops.ball_query, (x, y, *lengths, k, 2 * rng.random())
        reductions = [None, "sum", "mean"][rng.integers(3)], ["sum", "mean"][rng.integers(2)]
        yield (
            "chamfer_distance",
            ops.chamfer_distance,
            (x, y, *lengths, *normals, weights, *reductions, norm),
        )
        if (
            seed % 2
        ):  # among duplicates PyTorch3D repeats points, and of an empty cloud it takes one
            sizes = None if lengths[0] is None else lengths[0].clamp(min=1)
            yield (
                "sample_farthest_points",
                ops.sample_farthest_points,
                (x, sizes, rng.integers(1, 99, batch).tolist()),
            )

    a, b = (scan(data, f"kitti_drive_frame{i}")[None, :, :3].contiguous() for i in (0, 1))
    sweep = scan(data, "nuscenes_sweep", 5)[None, :, :3].contiguous()
    yield "knn_points, nuScenes", ops.knn_points, (sweep[:, ::9], sweep, None, None, 2, 8)
    yield (
        "knn_points, 4,022 queries in KITTI, K 16",
        ops.knn_points,
        (b[:, ::31], a, None, None, 2, 16),
    )
    yield "ball_query, the same, radius 0.8", ops.ball_query, (b[:, ::31], a, None, None, 16, 0.8)
    yield "sample_farthest_points, 4,096 of KITTI", ops.sample_farthest_points, (a, None, 4096)
    yield (
        "chamfer_distance, every eighth point of two KITTI sweeps",
        ops.chamfer_distance,
        (a[:, ::8], b[:, ::8]),
    )


def mmcv_cases(ops, data):
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        points = torch.tensor(rng.normal(size=(rng.integers(1, 500), rng.integers(3, 7))).round(1))
        size, bounds = (
            (rng.integers(1, 9, 3) / 10).tolist(),
            # Never in half a cell, where the drop-in differs on purpose.
            (rng.integers(3, 30, (2, 3)) / [[-10], [10]] + [[0], [0.003]]).ravel().tolist(),
        )
        limits = [(-1, -1), (int(rng.integers(1, 5)), int(rng.integers(1, 99)))][seed % 2]
        yield "voxelization", ops.voxelization, (points.float(), size, bounds, *limits)
    points = scan(data, "kitti_drive_frame0")
    second, pillars = (
        ([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1]),
        ([0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1]),
    )
    yield "voxelization, KITTI, SECOND's voxels", ops.voxelization, (points, *second, 5, 16000)
    yield (
        "voxelization, KITTI, PointPillars' pillars",
        ops.voxelization,
        (points, *pillars, 32, 40000),
    )
    yield "voxelization, KITTI, dynamic", ops.voxelization, (points, *second, -1, -1)


def by_rows(function):
    """The original's order within a ball is its tree's, as is that of nearly equal distances."""
    return lambda *arguments: function(*arguments).unique(dim=1)


def torch_cluster_cases(ops, _data):
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        clouds, d, k = (int(rng.integers(1, high)) for high in (4, 6, 12))
        batch_x, batch_y = (
            torch.repeat_interleave(torch.tensor(rng.integers(1, 60, clouds))) for _ in "xy"
        )
        x, y = (torch.tensor(rng.normal(size=(len(b), d))).float() for b in (batch_x, batch_y))
        flow, loop = ["source_to_target", "target_to_source"][seed % 2], seed % 3 == 0
        yield "fps", ops.fps, (x, batch_x, int(rng.integers(1, 11)) / 10, False)
        yield "knn", ops.knn, (x, y, k, batch_x, batch_y)
        yield "knn_graph", ops.knn_graph, (x, k, batch_x, loop, flow)
        yield "radius", by_rows(ops.radius), (x, y, 2 * rng.random(), batch_x, batch_y, 999)
        yield "radius_graph", by_rows(ops.radius_graph), (x, rng.random(), batch_x, loop, 99, flow)
        yield "nearest", ops.nearest, (x.double(), y.double(), batch_x, batch_y)
        yield "grid_cluster", ops.grid_cluster, (x, torch.tensor(rng.uniform(0.1, 1, d)).float())

    x = torch.tensor(np.random.default_rng(0).normal(size=(32 * 1024, 64))).float()
    shapes = torch.nn.functional.normalize(x[:, :3])
    batch = torch.arange(32).repeat_interleave(1024)
    yield "fps, half of 32 x 1,024 on a sphere", ops.fps, (shapes, batch, 0.5, False)
    yield "radius, the same, 0.2", ops.radius, (shapes, shapes[::2], 0.2, batch, batch[::2], 64)
    yield "knn_graph, the same, k 20", ops.knn_graph, (shapes, 20, batch)
    # In float32, the order of the sum decides a few near ties.
    yield "knn_graph, the same in 64 dimensions of float64", ops.knn_graph, (x.double(), 20, batch)


def torch_scatter_cases(ops, _data):
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        shape = rng.integers(1, 6, rng.integers(1, 5)).tolist()
        src, dim = torch.tensor(rng.normal(size=shape)), int(rng.integers(len(shape)))
        index_shape = [shape[dim : dim + 1], shape[: dim + 1], shape][seed % 3]
        index = torch.tensor(rng.integers(0, 4, index_shape))
        along = dim - len(shape) * (seed % 2)
        for name in ("sum", "mean", "min", "max", "mul"):
            yield name, getattr(ops, f"scatter_{name}"), (src, index, along, None, 5)
        for name in ("softmax", "log_softmax"):
            yield name, getattr(ops, f"scatter_{name}"), (src, index, along)
        ordered = torch.tensor(np.sort(rng.integers(0, 4, shape[: dim + 1])))
        bounds = torch.tensor(np.sort(rng.integers(0, shape[dim] + 1, [*shape[:dim], 4])))
        bounds[..., 0], bounds[..., -1] = 0, shape[dim]
        for name in ("sum", "mean", "min", "max"):
            yield name, getattr(ops, f"segment_{name}_coo"), (src, ordered, None, 5)
            yield name, getattr(ops, f"segment_{name}_csr"), (src, bounds)

    rng = np.random.default_rng(0)
    src = torch.tensor(rng.normal(size=(120_000, 64))).float()
    index = torch.tensor(rng.integers(0, 12_000, len(src)))
    bounds = torch.nn.functional.pad(index.bincount().cumsum(0), (1, 0))
    yield "scatter_max, 120,000 rows of 64 into 12,000", ops.scatter_max, (src, index, 0)
    yield "scatter_mean, the same", ops.scatter_mean, (src, index, 0)
    yield "segment_csr, their maximum", ops.segment_csr, (src, bounds, None, "max")
    yield "scatter_softmax, eight columns of them", ops.scatter_softmax, (src[:, :8], index, 0)


LIBRARIES = {
    "pytorch3d": (pytorch3d_cases, ["pytorch3d.ops", "pytorch3d.loss"]),
    "mmcv": (mmcv_cases, ["mmcv.ops"]),
    "torch_cluster": (torch_cluster_cases, ["torch_cluster"]),
    "torch_scatter": (torch_scatter_cases, ["torch_scatter"]),
}
NO_GRADIENTS = "mmcv", "torch_cluster"


def results_and_gradients(function, arguments, differentiates):
    given = [
        a.clone().requires_grad_(differentiates and a.is_floating_point())
        if torch.is_tensor(a)
        else a
        for a in arguments
    ]
    results = function(*given)
    results = [r for r in (results if isinstance(results, tuple) else [results]) if r is not None]
    weighted = [
        (r.flatten() * torch.arange(r.numel()).cos()).sum() for r in results if r.requires_grad
    ]
    leaves = [a for a in given if torch.is_tensor(a) and a.requires_grad]
    if weighted:
        results += torch.autograd.grad(sum(weighted) + sum(0 * a.sum() for a in leaves), leaves)
    return [r.detach().numpy() for r in results]


def median_seconds(function, arguments):
    times = []
    while len(times) < 3 or sum(times) < 1:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def outcomes(library, modules, data):
    ops = SimpleNamespace(
        **{k: v for m in modules for k, v in vars(importlib.import_module(m)).items()}
    )
    for name, function, arguments in LIBRARIES[library][0](ops, data):
        compared = by_rows(function) if name.startswith(("radius,", "knn_graph,")) else function
        # As lists, which any two versions of NumPy can exchange.
        arrays = [
            (a.dtype.name, a.shape, a.tolist())
            for a in results_and_gradients(compared, arguments, library not in NO_GRADIENTS)
        ]
        yield name, arrays, median_seconds(function, arguments) if "," in name else None


def main(library, python, data):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, __file__, library, data, f"{folder}/real", "--real"], check=True)
        real = pickle.loads(Path(folder, "real").read_bytes())
    ours = outcomes(library, [f"pointkit.compat.{library}"], data)
    for number, ((name, found, seconds), (_, expected, theirs)) in enumerate(
        itertools.zip_longest(ours, real)
    ):
        assert [a[:2] for a in found] == [a[:2] for a in expected], (number, name)
        for (dtype, _, actual), (_, _, wanted) in itertools.zip_longest(found, expected):
            tolerance = 1e-4 * dtype.startswith("float")
            np.testing.assert_allclose(
                actual, wanted, tolerance, tolerance, err_msg=f"{number}: {name}"
            )
        if seconds:
            print(
                f"| {name} | {seconds * 1e3:.2f} | {theirs * 1e3:.1f} | {theirs / seconds:.1f}x |"
            )
    print(f"{len(real)} calls agree in shapes, dtypes, values and gradients")


if __name__ == "__main__":
    if sys.argv[-1] == "--real":
        library, data, file = sys.argv[1:4]
        modules = LIBRARIES[library][1]
        Path(file).write_bytes(pickle.dumps(list(outcomes(library, modules, data))))
    else:
        main(*sys.argv[1:])
