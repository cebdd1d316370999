"""The picture of a comparison."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pointkit._calls.types import Array
from pointkit._compare import Comparison, harmonic_mean
from pointkit._io.write import replacing

_MOST_DRAWN = 200_000
_SHOWN_SHARE = 0.98  # of the distances: the tail would flatten the rest


def _draw_cloud(figure: Figure, axes: Axes, points: Array, errors: Array, limit: float) -> None:
    step = -(-len(points) // _MOST_DRAWN)
    order = np.argsort(errors[::step])  # the worst are drawn on top
    points, errors = points[::step][order], errors[::step][order]
    across, up = np.delete(np.arange(3), points.std(axis=0).argmin())  # seen from its flat side
    size = float(np.clip(40_000 / len(points), 0.3, 30))
    dots = axes.scatter(
        points[:, across], points[:, up], size, errors, vmin=0, vmax=limit, linewidths=0
    )
    axes.set(title="Prediction, by distance to the truth", xlabel="xyz"[across], ylabel="xyz"[up])
    axes.set_aspect("equal", "datalim")
    figure.colorbar(dots, ax=axes, extend="max", label="distance")


def _draw_histogram(axes: Axes, a: Array, b: Array, limit: float) -> None:
    for distances, label in ((a, "prediction to truth"), (b, "truth to prediction")):
        counts, edges = np.histogram(distances, 60, (0, limit))
        beyond = np.mean(distances > limit)
        axes.stairs(counts / len(distances), edges, label=f"{label} ({beyond:.1%} are farther)")
    axes.set(title="Distances", xlabel="distance", ylabel="share of points", xlim=(0, limit))
    axes.legend()


def _draw_scores(axes: Axes, a: Array, b: Array, limit: float, marked: dict[float, float]) -> None:
    thresholds = np.linspace(0, max([limit, *(1.1 * t for t in marked)]), 400)
    precision, recall = (np.searchsorted(np.sort(d), thresholds) / len(d) for d in (a, b))
    axes.plot(thresholds, precision, label="precision", linewidth=1)
    axes.plot(thresholds, recall, label="recall", linewidth=1)
    axes.plot(thresholds, harmonic_mean(precision, recall), "k", label="F-score")
    for threshold, score in marked.items():
        axes.plot(threshold, score, "ko")
        axes.annotate(f"{score:.3f}", (threshold, score), (4, -14), textcoords="offset points")
    axes.set(title="F-score", xlabel="threshold", xlim=(0, thresholds[-1]), ylim=(0, 1.02))
    axes.legend(loc="lower right")


def draw(path: Path, title: str, points: Array, a: Array, b: Array, scores: Comparison) -> None:
    limit = max(float(np.quantile(d, _SHOWN_SHARE)) for d in (a, b)) or scores.hausdorff or 1.0
    figure = Figure(figsize=(14, 7.5), layout="constrained")
    figure.suptitle(f"{title}: chamfer_l1 {scores.chamfer_l1:.4g}", parse_math=False)
    grid = figure.add_gridspec(2, 2, width_ratios=(3, 2))
    _draw_cloud(figure, figure.add_subplot(grid[:, 0]), points, a, limit)
    _draw_histogram(figure.add_subplot(grid[0, 1]), a, b, limit)
    _draw_scores(figure.add_subplot(grid[1, 1]), a, b, limit, scores.fscore)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110, format="png")
