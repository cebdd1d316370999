"""From two files to their scores, for `compare` and `evaluate`."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pointkit._calls.types import Array, OptionalArray
from pointkit._cli.files import check_has_points
from pointkit._compare import Comparison, Matches, match, normal_consistency, summarize
from pointkit._io.columns import NORMAL, XYZ
from pointkit._io.damage import naming
from pointkit._io.read import Reading, open_stored, rows_of

# Each metric's formula, and who reports it.
DISTANCES = {
    "accuracy": ("mean a", "Occupancy Networks"),
    "completeness": ("mean b", "Occupancy Networks"),
    "chamfer_l1": (
        "(mean a + mean b) / 2",
        "PCN; PoinTr CD-L1 (x1000); Occupancy Networks L1 (x10)",
    ),
    "chamfer_l2": ("mean a^2 + mean b^2", "PyTorch3D; Kaolin; PoinTr CD-L2 (x1000)"),
    "hausdorff": ("max(max a, max b)", "point-cloud-utils"),
}
SHARES = {
    "precision": ("share of a < t", "Tanks and Temples"),
    "recall": ("share of b < t", "Tanks and Temples"),
    "fscore": ("their harmonic mean", "Tanks and Temples; PoinTr"),
}
NORMALS = {"normal_consistency": ("mean |cosine|, both ways", "Occupancy Networks")}
SAMPLINGS = {
    "points": "points",
    "vertices": "vertices of a mesh, not samples of its surface",
    "surface": "samples of a mesh's surface",
}


class Side(NamedTuple):
    points: Array
    normals: OptionalArray
    sampling: str


def read_side(path: Path, reading: Reading) -> Side:
    with naming(path):
        stored = open_stored(path, reading)
        sampling = (
            "points" if stored.faces is None else "surface" if reading.samples else "vertices"
        )
        if sampling == "surface":
            samples = rows_of(stored, XYZ + NORMAL, reading)
            return Side(samples[:, :3], samples[:, 3:], sampling)
        points, normals = rows_of(stored, XYZ, reading), None
        check_has_points(points)
        with suppress(ValueError):  # most files have none, and the distances do without them
            normals = rows_of(stored, NORMAL, reading)
    return Side(points, normals, sampling)


def score(predicted: Side, true: Side, thresholds: list[float]) -> tuple[Comparison, list[Matches]]:
    matches = match(predicted.points, true.points)
    scores = summarize(matches, thresholds)
    if predicted.normals is not None and true.normals is not None:
        scores.normal_consistency = normal_consistency(
            matches, (predicted.normals, true.normals), 3
        )
    return scores, matches


def by_name(scores: Comparison) -> dict[str, float]:
    """The metrics alone, flat."""
    flat = {name: getattr(scores, name) for name in DISTANCES}
    flat |= {f"{name}@{t}": getattr(scores, name)[t] for t in scores.fscore for name in SHARES}
    return flat | {name: value for name in NORMALS if (value := getattr(scores, name)) is not None}


def how_sampled(predicted: Side, true: Side, reading: Reading) -> dict[str, str | int]:
    return {
        "prediction_sampling": predicted.sampling,
        "truth_sampling": true.sampling,
        "samples": reading.samples,
        "seed": reading.seed,
    }
