"""The CSV file of `evaluate`."""

import csv
import io
import os
from pathlib import Path
from typing import Any, TextIO

from pointkit._cli.scoring import DISTANCES, NORMALS, Reading
from pointkit._io.write import replacing

Row = dict[str, Any]

_LABELS = ("name", "category")
COUNTS = ("prediction_count", "truth_count", "prediction_dropped", "truth_dropped")
SIDES = ("prediction_sampling", "truth_sampling")
_SETTINGS = ("samples", "seed")


def as_text(cell: str) -> str:
    """A spreadsheet would run it as a formula. And a file's name can be any bytes."""
    cell = cell.encode(errors="backslashreplace").decode()
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def is_a_table_of_scores(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    header = ",".join([*_LABELS, *DISTANCES]).encode()
    with path.open("rb") as file:
        return file.read(len(header)) == header


class Table:
    def __init__(self, path: Path, metrics: list[str]) -> None:
        self.path, self.numbers = path, [*metrics, *COUNTS]
        self.columns = [*_LABELS, *self.numbers, "error", *NORMALS, *SIDES, *_SETTINGS]
        self.file: TextIO | None = None
        self.is_resumed = False

    def resume(self, names: set[str], reading: Reading) -> list[Row]:
        """The finished rows. The others, which failed or were cut off, are taken out."""
        if not self.path.exists() or self.path.stat().st_size == 0:
            return []
        try:
            rows = [row for row in self._read() if not row["error"]]
            finished = [self._checked(row, names, reading) for row in rows]
            if len({row["name"] for row in rows}) < len(rows):
                raise ValueError("it has two rows of one name")
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{self.path}: cannot resume, since {error}") from None
        self._replace(rows)
        self.is_resumed = True
        return finished

    def _read(self) -> list[Row]:
        text = self.path.read_bytes().decode("utf-8-sig", "replace")
        whole_lines = text[: text.rfind("\n") + 1]
        reader = csv.DictReader(io.StringIO(whole_lines, newline=""), restval="")
        if reader.fieldnames != self.columns:
            raise ValueError("its columns are not this run's; give the same thresholds, in order")
        return [row for row in reader if any(row.values())]

    def _checked(self, row: Row, names: set[str], reading: Reading) -> Row:
        if row["name"] not in names:
            raise ValueError(f"its row {row['name']!r:.200} is no pair of these folders")
        for name in _SETTINGS:
            if row[name] != str(getattr(reading, name)):
                raise ValueError(f"its row {row['name']!r:.200} has --{name} {row[name]!r:.50}")
        numbers = [*self.numbers, *(name for name in NORMALS if row[name])]
        return {n: row[n] for n in ("name", *SIDES)} | {name: float(row[name]) for name in numbers}

    def _replace(self, rows: list[Row]) -> None:
        with replacing(self.path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(rows)

    def add(self, row: Row) -> None:
        if self.file is None:  # only now, so that a run that cannot start leaves an old file alone
            self.file = self.path.open("a" if self.is_resumed else "w", 1, "utf-8", newline="")
            self.writer = csv.DictWriter(self.file, self.columns)
            if not self.is_resumed:
                self.writer.writeheader()
        self.writer.writerow(row)

    def close(self) -> None:
        if self.file:
            self.file.close()

    def sort(self, names: list[str]) -> None:
        """A resumed table ends as if it had been written in one run."""
        if self.is_resumed:
            places = {name: at for at, name in enumerate(names)}
            self._replace(sorted(self._read(), key=lambda row: places[row["name"]]))
