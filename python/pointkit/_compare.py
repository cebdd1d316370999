import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.arguments import number
from pointkit._calls.description import Array, is_tensor
from pointkit._ops.search.chamfer import chamfer_distance


class Comparison(NamedTuple):
    """`a` is each predicted point's distance to the truth, not squared, and `b` the reverse."""

    accuracy: float  # mean a
    completeness: float  # mean b
    chamfer_l1: float  # (mean a + mean b) / 2
    chamfer_l2: float  # mean a^2 + mean b^2
    hausdorff: float
    prediction_count: int  # the points that were scored
    truth_count: int
    prediction_dropped: int  # those that are not finite
    truth_dropped: int
    precision: dict[float, float]  # the share of a below each threshold
    recall: dict[float, float]  # that of b
    fscore: dict[float, float]


def checked_thresholds(thresholds: Any) -> list[float]:
    if not isinstance(thresholds, Iterable):
        raise TypeError(f"compare: thresholds must be a list of numbers, but is {thresholds!r}")
    checked = [number("compare", "a threshold", value) for value in thresholds]
    for value in checked:
        if not 0 < value < np.inf:
            raise ValueError(f"compare: a threshold must be positive and finite, but is {value}")
    return list(dict.fromkeys(checked))


def squared_distances(prediction: Array, truth: Array) -> list[Array]:
    """Both ways, on the host. A point that is not finite has NaN."""
    shapes = [tuple(np.shape(cloud)) for cloud in (prediction, truth)]
    if len(shapes[0]) != 2 or shapes[0][1:] != shapes[1][1:]:
        raise ValueError(
            "compare: prediction and truth must have shapes (N, D) and (M, D), but have "
            f"{shapes[0]} and {shapes[1]}"
        )
    try:
        found = chamfer_distance(prediction, truth, index_dtype=np.int32)
    except TypeError as error:
        names = {"chamfer_distance": "compare", "x": "prediction", "y": "truth"}
        raise TypeError(re.sub(r"\w+", lambda m: names.get(m[0], m[0]), str(error))) from None
    return [d.detach().cpu().numpy() if is_tensor(d) else d for d in found[:2]]


def harmonic_mean(precision: Any, recall: Any) -> Any:
    return 2 * precision * recall / (precision + recall + (precision + recall == 0))


class _Direction:
    def __init__(self, name: str, squared: Array, thresholds: list[float]) -> None:
        lost = np.isnan(squared)
        self.dropped = int(np.count_nonzero(lost))
        wide = (squared[~lost] if self.dropped else squared).astype(np.float64)
        self.count = len(wide)
        if self.count == 0:
            raise ValueError(f"compare: the {name} has no finite points")
        self.mean_square = float(wide.sum()) / self.count
        distances = np.sqrt(wide, out=wide)
        self.mean, self.largest = float(distances.sum()) / self.count, float(distances.max())
        self.below = {t: int(np.count_nonzero(distances < t)) / self.count for t in thresholds}


def summarize(squared: list[Array], thresholds: list[float]) -> Comparison:
    a, b = (
        _Direction("prediction", squared[0], thresholds),
        _Direction("truth", squared[1], thresholds),
    )
    if a.mean_square + b.mean_square == np.inf:
        raise ValueError(f"compare: a point's squared distance overflows {squared[0].dtype}")
    return Comparison(
        accuracy=a.mean,
        completeness=b.mean,
        chamfer_l1=(a.mean + b.mean) / 2,
        chamfer_l2=a.mean_square + b.mean_square,
        hausdorff=max(a.largest, b.largest),
        prediction_count=a.count,
        truth_count=b.count,
        prediction_dropped=a.dropped,
        truth_dropped=b.dropped,
        precision=a.below,
        recall=b.below,
        fscore={t: harmonic_mean(a.below[t], b.below[t]) for t in thresholds},
    )


def compare(prediction: Array, truth: Array, *, thresholds: Iterable[float] = ()) -> Comparison:
    """Every usual metric between two clouds, (N, D) and (M, D), from one search.

    Points that are not finite are left out and counted, and an empty cloud is an error. The results
    are Python numbers, without a gradient.

    Args:
        thresholds: the distances for precision, recall and F-score.
    """
    checked = checked_thresholds(thresholds)
    return summarize(squared_distances(prediction, truth), checked)
