"""Boxes and scatter beside their peers, and at ten times their usual size."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.testing import assert_allclose

import pointkit
from conda_peers import conda_peer
from detectors import proposals, scores_of
from harness import Call, Race, Row, median_times, print_header, print_row, sweeps, verdict
from scaling import peak_growth

PLANE = [0, 1, 3, 4, 6]


def nearly_all_agree(ours: Any, theirs: Any) -> None:
    """The peers clip in float32, and now and then lose a corner."""
    assert (np.abs(ours - np.asarray(theirs)) > 1e-3).mean() < 1e-4


def all_pairs() -> Race:
    from torchvision.ops import box_iou

    a, b = (proposals(2048, seed)[:, PLANE].copy() for seed in (0, 1))
    # It takes degrees, clockwise.
    given = [torch.tensor(boxes) * torch.tensor([1, 1, 1, 1, -180 / np.pi]) for boxes in (a, b)]
    peers: dict[str, Call] = {"torchvision": partial(box_iou, *given, fmt="cxcywhr")}
    return Race(partial(pointkit.box_iou, a, b), peers, nearly_all_agree)


def pairs() -> Race:
    a, b = (proposals(200_000, seed)[:, PLANE].copy() for seed in (0, 1))
    peers = conda_peer("mmcv", "mmcv.ops.box_iou_rotated", a, b, "iou", True)
    return Race(partial(pointkit.box_iou, a, b, paired=True), peers, nearly_all_agree)


def nms(threshold: float) -> Race:
    boxes = proposals(9000)[:, PLANE].copy()
    arguments = boxes, scores_of(boxes), threshold

    def agree(ours: Any, theirs: Any) -> None:
        assert len(np.setxor1d(ours, np.asarray(theirs))) <= len(ours) / 1000

    peers = conda_peer("mmcv", "mmcv.ops.nms_rotated", *arguments, result=1)
    return Race(partial(pointkit.nms, *arguments), peers, agree)


def points_in_boxes() -> Race:
    points, boxes = sweeps()[0], proposals(512)
    standing = boxes - np.eye(7, dtype=np.float32)[2] * boxes[:, 5:6] / 2

    def agree(ours: Any, theirs: Any) -> None:
        (mask,) = np.asarray(theirs)
        nearly_all_agree(ours, np.where(mask.any(1), mask.argmax(1), -1))

    peers = conda_peer("mmcv", "mmcv.ops.points_in_boxes_cpu", points[None], standing[None])
    return Race(partial(pointkit.points_in_boxes, points, boxes), peers, agree)


def scatter(reduce: Any) -> Race:
    rng, size = np.random.default_rng(0), 100_000
    values, idx = rng.standard_normal((1_000_000, 16), np.float32), rng.integers(0, size, 1_000_000)
    rows, places = torch.from_numpy(values), torch.from_numpy(idx)
    spread, how = places[:, None].expand_as(rows), {"sum": "sum", "max": "amax"}[reduce]
    peers: dict[str, Call] = {
        "torch": lambda: torch.zeros(size, 16).scatter_reduce_(
            0, spread, rows, how, include_self=False
        ),
        **conda_peer("torch_scatter", "torch_scatter.scatter", values, idx, 0, None, size, reduce),
    }
    if reduce == "sum":
        peers["torch `index_add_`"] = lambda: torch.zeros(size, 16).index_add_(0, places, rows)
    ours = partial(pointkit.scatter, values, idx, size, reduce=reduce)
    return Race(ours, peers, lambda one, other: assert_allclose(one, np.asarray(other), atol=1e-4))


ROWS = [
    Row("box_iou", "2,048 x 2,048 proposals in the plane", 40, all_pairs),
    Row("box_iou", "200,000 overlapping pairs", 30, pairs),
    Row("nms", "9,000 proposals, threshold 0.8", 300, partial(nms, 0.8)),
    Row("nms", "9,000 proposals, threshold 0.1", 50, partial(nms, 0.1)),
    Row("points_in_boxes", "KITTI in 512 proposals", 100, points_in_boxes),
    Row("scatter", "1 M rows of 16 into 100,000, sum", 3, partial(scatter, "sum")),
    Row("scatter", "the same, max", 4, partial(scatter, "max")),
]


def suppressing(scale: int, is_crowding: bool) -> Call:
    boxes = proposals(20_000 * scale, objects=1200 if is_crowding else 120 * scale)
    return partial(pointkit.nms, boxes, scores_of(boxes), 0.5)


def scene(scale: int) -> tuple[Any, Any]:
    corners = [0, -40, -2], [70 * scale, 40, 1]
    points = np.random.default_rng(0).uniform(*corners, (200_000 * scale, 3)).astype(np.float32)
    return proposals(500 * scale, objects=60 * scale), points


def pooling(scale: int) -> Call:
    boxes, points = scene(scale)
    return partial(pointkit.roi_pool, boxes, points, points, 6)


GROWING: dict[str, Callable[[int], Call]] = {
    "`nms` of 200,000 boxes, on ten times the ground": partial(suppressing, is_crowding=False),
    "`nms` of 200,000 boxes, on the same ground": partial(suppressing, is_crowding=True),
    "`points_in_boxes`, 2 M in 5,000": lambda n: partial(pointkit.points_in_boxes, *scene(n)[::-1]),
    "`box_query`, the same, k 512": lambda n: partial(pointkit.box_query, *scene(n), 512),
    "`roi_pool`, the same, 6 x 6 x 6": pooling,
}


def report_growth() -> None:
    title = "Boxes at ten times their usual size"
    print_header(
        title, "Work", "ms", "Time over that of a tenth (at most 20)", "Peak MB, with the result"
    )
    for name, prepare in GROWING.items():
        small, large = median_times(prepare(1), prepare(10), rounds=3)
        # In a process of its own, which has no scratch cached yet.
        peak = int(subprocess.check_output([sys.executable, __file__, name]))
        ratio = f"{large / small:.1f} {verdict(large / small <= 20)}"
        print_row(name, f"{large * 1e3:.1f}", ratio, f"{peak / 1e6:.0f}")


if __name__ == "__main__":
    print(peak_growth(GROWING[sys.argv[1]](10))[0])
