"""How time and memory grow with the points and the threads."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pointkit
from harness import Call, median_times, print_header, print_row, sphere, sweeps, verdict

Shaper = Callable[[Any], Any]

# Each turns points on a sphere into a kind of cloud that defeats some spatial index.
CLOUD_KINDS: dict[str, Shaper] = {
    "surface": lambda p: p,
    "identical points": np.ones_like,
    "line": lambda p: p[:, :1] * np.array([1, 2, 3], np.float32),
    "one far outlier": lambda p: np.concatenate([p[1:], np.full_like(p[:1], 1e9)]),
    "two tight clusters far apart": lambda p: p * 0.01 + np.float32(1000) * (p[::-1, :1] > 0),
}


def pair(kind: str, count: int) -> list[Any]:
    return [CLOUD_KINDS[kind](p) for p in sphere(np.random.default_rng(0), 2, count)]


def report_growth() -> None:
    print_header(
        "Growth of `chamfer_distance`",
        "Clouds",
        "50,000 (ms)",
        "500,000 (ms)",
        "Factor",
        "At most",
        "",
    )
    for kind in CLOUD_KINDS:
        calls = (partial(pointkit.chamfer_distance, *pair(kind, n)) for n in (50_000, 500_000))
        small, large = median_times(*calls, rounds=3)
        factor = large / small
        print_row(
            kind,
            f"{small * 1e3:.2f}",
            f"{large * 1e3:.1f}",
            f"{factor:.1f}",
            "20",
            verdict(factor <= 20),
        )


def with_threads(count: int, call: Call) -> Any:
    before = pointkit.get_num_threads()
    pointkit.set_num_threads(count)
    result = call()
    pointkit.set_num_threads(before)
    return result


def resident_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status[field].split()[0])


def scratch_per_point() -> float:
    x, y = pair("surface", 2_000_000)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    outputs = sum(array.nbytes for array in pointkit.chamfer_distance(x, y))
    return float(resident_bytes("VmHWM") - before - outputs) / (len(x) + len(y))


def report_resources() -> None:
    print_header("Threads and memory of `chamfer_distance`", "Measure", "Result", "Target", "")
    search = partial(pointkit.chamfer_distance, *sweeps())
    one, two = median_times(*(partial(with_threads, n, search) for n in (1, 2)))
    print_row("two threads over one, KITTI", f"{one / two:.2f}x", "1.7x", verdict(one / two >= 1.7))
    # In a process of its own, which has no scratch cached yet.
    scratch = float(subprocess.check_output([sys.executable, __file__]))
    print_row("scratch, bytes a point", f"{scratch:.0f}", "64", verdict(scratch <= 64))


if __name__ == "__main__":
    print(scratch_per_point())
