"""Two folders, scored pair by pair."""

import csv
import os
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from tqdm import tqdm

from pointkit._cli.compare import DISTANCES, SHARES, by_name
from pointkit._cli.files import check_output, one_line, print_table, read_finite
from pointkit._cli.pairs import Pair, find_pairs
from pointkit._cli.workers import run_all
from pointkit._compare import Comparison, checked_thresholds, compare

_LABELS = ("name", "category")
_COUNTS = ("prediction_count", "truth_count", "prediction_dropped", "truth_dropped")


class _Scored(NamedTuple):
    scores: Comparison
    meshes: int


def _score(thresholds: list[float], bin_columns: int | None, pair: Pair) -> _Scored:
    """Runs on a worker."""
    for paths in (pair.predictions, pair.truths):
        if len(paths) > 1:
            raise ValueError(f"{' and '.join(sorted(paths))} have the same stem; keep one")
    predicted, true = (
        read_finite(Path(path), bin_columns) for path in pair.predictions + pair.truths
    )
    return _Scored(
        compare(predicted.points, true.points, thresholds=thresholds),
        predicted.is_mesh + true.is_mesh,
    )


def _as_text(cell: str) -> str:
    """A spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _is_a_table_of_scores(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    header = ",".join([*_LABELS, *DISTANCES]).encode()
    with path.open("rb") as file:
        return file.read(len(header)) == header


class _Results:
    """Keeps only sums. Rows go to the file as they come."""

    def __init__(self, metrics: list[str], out: Path | None, total: int, stack: ExitStack) -> None:
        self.metrics, self.out, self.stack = metrics, out, stack
        self.sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.failed = 0
        self.file: TextIO | None = None
        self.bar = stack.enter_context(tqdm(total=total, unit="pair", disable=None))

    def take(self, pair: Pair, outcome: _Scored | Exception) -> None:
        row: dict[str, str | float] = {
            "name": _as_text(pair.name),
            "category": _as_text(pair.category),
        }
        if isinstance(outcome, Exception):
            self.failed += 1
            row["error"] = _as_text(one_line(outcome))
            self.bar.write(f"pointkit: {pair.name}: {one_line(outcome)}", file=sys.stderr)
        else:
            numbers = by_name(outcome.scores) | {
                name: getattr(outcome.scores, name) for name in _COUNTS
            }
            self.sums[pair.category].update(numbers | {"pairs": 1, "meshes": outcome.meshes})
            row |= numbers
        self._write(row)
        self.bar.update()

    def _write(self, row: dict[str, str | float]) -> None:
        if self.out is None:
            return
        if self.file is None:  # only now, so that a run that cannot start leaves an old file alone
            self.file = self.stack.enter_context(
                self.out.open("w", 1, "utf-8", "backslashreplace", "")
            )
            self.rows = csv.DictWriter(self.file, [*_LABELS, *self.metrics, *_COUNTS, "error"])
            self.rows.writeheader()
        self.rows.writerow(row)

    def print_means(self) -> None:
        total: Counter[str] = Counter()
        for sums in self.sums.values():
            total.update(sums)

        def line(label: str, *groups: Counter[str]) -> list[str]:
            means = (
                sum(g[name] / g["pairs"] for g in groups) / len(groups) for name in self.metrics
            )
            return [
                label,
                f"{sum(g['pairs'] for g in groups):,}",
                *(f"{mean:.6g}" for mean in means),
            ]

        rows = [["category", "pairs", *self.metrics]]
        if any(self.sums):
            rows += [line(name or "(none)", self.sums[name]) for name in sorted(self.sums)]
        if len(self.sums) > 1:
            rows.append(line("mean of categories", *self.sums.values()))
        print_table([*rows, line("overall", total)])
        if dropped := total["prediction_dropped"] + total["truth_dropped"]:
            print(f"Points left out as not finite: {dropped:,}")
        if total["meshes"]:
            print(f"Meshes, scored by their vertices and not their surface: {total['meshes']:,}")


def run(
    predictions: Path,
    truths: Path,
    thresholds: list[float],
    out: Path | None,
    scheduler: str | None,
    bin_columns: int | None,
) -> None:
    thresholds = checked_thresholds(thresholds)
    found = find_pairs(predictions, truths)
    pairs = [pair for pair in found if pair.predictions and pair.truths]
    if not pairs:
        counts = [sum(len(pair[side]) for pair in found) for side in (1, 2)]
        raise ValueError(
            f"none of the {counts[0]:,} clouds in {predictions} has the relative path and stem "
            f"of one of the {counts[1]:,} in {truths}"
        )
    if out:
        # The table of an earlier run may lie among the inputs, where it looks like a lone cloud.
        kept = pairs if _is_a_table_of_scores(out) else found
        check_output(
            out, (Path(p) for pair in kept for p in pair.predictions + pair.truths), ".csv"
        )
    for pair in found:
        if not (pair.predictions and pair.truths):
            missing = "truth" if pair.predictions else "prediction"
            print(f"No {missing} for {', '.join(pair.predictions + pair.truths)}")

    metrics = [*DISTANCES, *(f"{name}@{t}" for t in thresholds for name in SHARES)]
    with ExitStack() as stack:
        results = _Results(metrics, out, len(pairs), stack)
        run_all(partial(_score, thresholds, bin_columns), pairs, scheduler, results.take)
    if results.sums:
        results.print_means()
    if len(found) > len(pairs):
        print(f"Without a partner, and not in the means: {len(found) - len(pairs):,}")
    if results.failed:
        raise ValueError(
            f"{results.failed:,} of {len(pairs):,} pairs failed, and are not in the means"
        )
