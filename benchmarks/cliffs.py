"""Calls that could take far longer than their neighbours do."""

import os
import subprocess
import sys
import time
from functools import partial

import numpy as np

import pointkit
from harness import Call, median_times, print_header, print_row, sweeps, verdict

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
