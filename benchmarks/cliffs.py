"""Calls that could take far longer than their neighbours do."""

import os
import subprocess
import sys
import time
from functools import partial
from typing import Any

import numpy as np
import torch

import pointkit
from harness import Call, median_times, on_one_thread, print_header, print_row, sweeps, verdict

CHAMFER_CALLS = 100


def report_ratio(work: str, call: Call, other: Call, most: float) -> None:
    ours, theirs = median_times(call, other)
    ratio = ours / theirs
    print_row(work, f"{ours * 1e3:.3g}", f"{ratio:.2f}", f"{most:g}", verdict(ratio <= most))


def cpu_seconds(policy: str | None, rivals: int) -> float:
    """Of Chamfer on two threads, in a process that shares one of its two cores with busy ones."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    settings = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    settings |= {"OMP_NUM_THREADS": "2"} | ({"OMP_WAIT_POLICY": policy} if policy else {})
    spin = ["taskset", "-c", str(cores[0]), sys.executable, "-c", "while True: pass"]
    busy = [subprocess.Popen(spin) for _ in range(rivals)]
    try:
        command = ["taskset", "-c", ",".join(map(str, cores)), sys.executable, __file__]
        return float(subprocess.check_output(command, env=settings))
    finally:
        for process in busy:
            process.kill()
            process.wait()


def report_sizes_of_boxes() -> None:
    rng, count = np.random.default_rng(0), 100_000
    centres, sizes = rng.random((count, 2)) * 630, rng.random((count, 2)) + np.array([4, 2])
    yaws, scores = rng.uniform(-3, 3, count), rng.random(count)

    def suppress(scales: Any) -> Call:
        return partial(pointkit.nms, np.c_[centres, sizes * scales, yaws], scores, 0.5)

    for work, scales in (
        ("1% of them 1,000 times as large", np.where(np.arange(count) % 100, 1, 1000)[:, None]),
        ("log-normal sizes", rng.lognormal(size=(count, 2))),
    ):
        report_ratio(
            f"`nms` of 100,000 boxes, {work}, over plain ones", suppress(scales), suppress(1), 5
        )


def report_convolution() -> None:
    def layer(size: float, channels: int, sites: int | None, dtype: torch.dtype) -> partial[Any]:
        cells = pointkit.voxelize(torch.from_numpy(sweeps()[0])[None], size).coords[:sites]
        idx = pointkit.kernel_map(cells, 3, submanifold=True).idx
        x, weight = torch.randn(len(idx), channels), torch.randn(channels, 27, channels)
        return partial(on_one_thread, pointkit.sparse_conv, x.to(dtype), weight.to(dtype), idx)

    whole = layer(3.6, 256, 350, torch.float32)
    packing = partial(on_one_thread, *whole.args[:-1], torch.full((1, 27), -1))
    report_ratio(
        "`sparse_conv`, 256 channels on 350 sites: packing the weights, over all of it",
        packing,
        whole,
        0.15,
    )
    half, single = (layer(0.2, 128, None, dtype) for dtype in (torch.bfloat16, torch.float32))
    report_ratio(
        "`sparse_conv`, 128 channels, KITTI at 0.2 m: bfloat16 over float32", half, single, 0.59
    )


def report_cliffs() -> None:
    print_header(
        "Cliffs: one call over a similar one", "Work", "ms", "Times as long", "At most", ""
    )
    cube = np.random.default_rng(0).random((200_000, 3), np.float32)
    everything = partial(pointkit.ball_query, cube[:256], cube, 2)
    report_ratio(
        "`ball_query` of 256 centres that reach all of 200,000 points, k 4,096 over k 4,097",
        partial(everything, 4096),
        partial(everything, 4097),
        1.25,
    )
    shell = partial(pointkit.ball_query, radius=0.5, k=8, min_radius=0.3, order="nearest")
    report_ratio(
        "`ball_query`, radii 0.3 to 0.5, k 8, a unit cube on itself, 200,000 points over 20,000",
        partial(shell, cube, cube),
        partial(shell, cube[:20_000], cube[:20_000]),
        50,
    )
    nearest = partial(on_one_thread, pointkit.knn, *[sweeps()[0]] * 2)
    report_ratio(
        "`knn` of KITTI on itself, k 17 over k 16", partial(nearest, 17), partial(nearest, 16), 1.2
    )
    report_sizes_of_boxes()
    report_convolution()
    alone = cpu_seconds("passive", 0)
    for policy in (None, "passive"):
        shared = cpu_seconds(policy, 1)
        work = (
            f"CPU time of Chamfer on KITTI on a shared core, `OMP_WAIT_POLICY` {policy or 'unset'}"
        )
        milliseconds, ratio = f"{shared * 1e3 / CHAMFER_CALLS:.3g}", shared / alone
        print_row(work, milliseconds, f"{ratio:.2f}", "2", verdict(ratio <= 2))


if __name__ == "__main__":
    clouds, start = sweeps(), time.process_time()
    for _ in range(CHAMFER_CALLS):
        pointkit.chamfer_distance(*clouds)
    print(time.process_time() - start)
