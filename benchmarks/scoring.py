"""`compare` and the commands that score files, beside their peers."""

import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial import cKDTree

import pointkit
from harness import (
    Race,
    Row,
    median_times,
    print_header,
    print_row,
    sphere,
    sweeps,
    time_once,
    verdict,
)

PAIRS, POINTS = 1200, 16_384
POINTKIT = [sys.executable, "-m", "pointkit"]


def compare() -> Race:
    import point_cloud_utils

    x, y = sphere(np.random.default_rng(0), 2, 1_000_000)

    def peer() -> Any:
        a, b = (point_cloud_utils.k_nearest_neighbors(*pair, 1)[0] for pair in ((x, y), (y, x)))
        return a.mean(), b.mean()

    def agree(ours: Any, theirs: Any) -> None:
        assert_allclose(ours[:2], theirs, rtol=1e-4)

    return Race(
        partial(pointkit.compare, x, y, thresholds=[0.002]), {"point-cloud-utils": peer}, agree
    )


ROWS = [Row("compare", "1 M and 1 M on a sphere", 5, compare)]


def peak_bytes(*arguments: Any) -> int:
    """Of a command's largest process."""
    # Started by a small process, because a child's peak starts at its parent's size.
    code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        "stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return 1024 * int(subprocess.check_output([sys.executable, "-c", code, *POINTKIT, *arguments]))


def scipy_loop(folder: Path) -> list[float]:
    scores = []
    for path in sorted(folder.glob("guess/*/*")):
        x, y = np.load(path), np.load(folder / "truth" / path.parent.name / path.name)
        a, b = (
            cKDTree(points, balanced_tree=False, compact_nodes=False).query(query, workers=-1)[0]
            for query, points in ((x, y), (y, x))
        )
        scores.append((a.mean() + b.mean()) / 2)
    return scores


def report_commands() -> None:
    print_header("Commands, start-up included", "Work", "Result", "Target", "")
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        files = [folder / f"{side}.bin" for side in "xy"]
        for sweep, file in zip(sweeps(), files, strict=True):
            np.insert(sweep, 3, 0, axis=1).tofile(file)
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        (seconds,) = median_times(partial(run, [*POINTKIT, "compare", *files]))
        print_row(
            "`compare`, two KITTI sweeps", f"{seconds:.2f} s", "0.5 s", verdict(seconds < 0.5)
        )

        for side in ("guess", "truth"):
            for number in range(PAIRS):
                os.makedirs(folder / side / str(number % 8), exist_ok=True)
                np.save(folder / side / str(number % 8) / f"{number:04}", sphere(rng, POINTS))
        out = folder / "out.csv"
        whole = ["evaluate", folder / "guess", folder / "truth", "--out", out]
        (ours,) = median_times(partial(run, [*POINTKIT, *whole]), rounds=3)
        expected: list[float] = []
        theirs = time_once(lambda: expected.extend(scipy_loop(folder)))
        rows = csv.DictReader(out.read_text().splitlines())
        assert_allclose([float(row["chamfer_l1"]) for row in rows], expected, rtol=1e-6)
        result = f"{ours:.1f} s, {theirs / ours:.1f}x a SciPy loop"
        print_row(
            f"`evaluate`, {PAIRS:,} NPY pairs of {POINTS:,}",
            result,
            "8x",
            verdict(theirs >= 8 * ours),
        )
        few, many = (
            peak_bytes("evaluate", folder / "guess/0", folder / "truth/0"),
            peak_bytes(*whole),
        )
        print_row(
            f"its memory for {PAIRS // 8} and {PAIRS:,} pairs",
            f"{few / 1e6:.0f} and {many / 1e6:.0f} MB",
            "",
            "",
        )
