"""Two files, scored."""

import json
import sys
from pathlib import Path

import numpy as np

from pointkit._cli.files import check_output, described, print_table, read_finite
from pointkit._compare import Comparison, checked_thresholds, squared_distances, summarize
from pointkit._extras import need
from pointkit._io.write import write_points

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


def by_name(scores: Comparison) -> dict[str, float]:
    """The metrics alone, flat."""
    flat = {name: getattr(scores, name) for name in DISTANCES}
    return flat | {
        f"{name}@{t}": getattr(scores, name)[t] for t in scores.fscore for name in SHARES
    }


def _print_scores(scores: Comparison) -> None:
    print(
        "\na: from each predicted point to the nearest true one. b: the reverse. In the files' "
        "unit.\n"
    )
    notes = DISTANCES | SHARES
    rows = [
        (name, f"{value:.7g}", *notes[name.partition("@")[0]])
        for name, value in by_name(scores).items()
    ]
    others = [
        ("2 x chamfer_l1", f"{scores.chamfer_l1 * 2:.7g}", "mean a + mean b", "point-cloud-utils"),
        (
            "chamfer_l2 / 2",
            f"{scores.chamfer_l2 / 2:.7g}",
            "(mean a^2 + mean b^2) / 2",
            "Occupancy Networks L2",
        ),
    ]
    print_table([("metric", "value", "formula", "used by"), *rows[:4], *others, *rows[4:]])
    if not scores.fscore:
        print("\nAdd --threshold T for precision, recall and F-score.")


def run(
    prediction: Path,
    truth: Path,
    thresholds: list[float],
    as_json: bool,
    plot: Path | None,
    save_distances: Path | None,
    bin_columns: int | None,
) -> None:
    thresholds = checked_thresholds(thresholds)
    for output, suffix in ((plot, ".png"), (save_distances, ".ply")):
        if output:
            check_output(output, (prediction, truth), suffix)
    if plot:
        need("matplotlib", "plot", "--plot")
    predicted, true = (read_finite(path, bin_columns) for path in (prediction, truth))
    squared = squared_distances(predicted.points, true.points)
    scores = summarize(squared, thresholds)
    if as_json:
        print(json.dumps(scores._asdict(), indent=2))
        for path, cloud in ((prediction, predicted), (truth, true)):
            if cloud.is_mesh:
                print(f"{path}: {described(len(cloud.points), 0, True)}", file=sys.stderr)
    else:
        print(
            f"prediction  {prediction}: "
            f"{described(scores.prediction_count, scores.prediction_dropped, predicted.is_mesh)}"
        )
        print(
            f"truth       {truth}: "
            f"{described(scores.truth_count, scores.truth_dropped, true.is_mesh)}"
        )
        _print_scores(scores)
    if save_distances or plot:
        a, b = (np.sqrt(d[~np.isnan(d)]) for d in squared)
        scored = predicted.points[~np.isnan(squared[0])]
        if save_distances:
            # CloudCompare loads a property with this prefix as a scalar field.
            write_points(save_distances, scored, fields={"scalar_distance": a})
        if plot:
            from pointkit._cli.plot import draw

            draw(plot, f"{prediction.name} against {truth.name}", scored, a, b, scores)
