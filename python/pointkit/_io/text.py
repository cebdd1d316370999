"""Reads the numbers of a table, with NumPy."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from pointkit._calls.description import Array
from pointkit._io.columns import check_not_transposed
from pointkit._io.layout import (
    AmbiguousLineError,
    Layout,
    count_in,
    find_layout,
    is_comment,
    numbered_lines,
)
from pointkit._io.numbers import respelled
from pointkit._io.stored import Stored

_DECIMAL_COMMA = str.maketrans(",.", ".,")
_FEWEST_NUMBERED_ROWS = 10


class _Rows:
    """The lines of data. NumPy takes them one by one, so the last is where it stopped."""

    def __init__(self, path: Path, layout: Layout, decimal_comma: bool) -> None:
        self.path, self.layout, self.decimal_comma = path, layout, decimal_comma
        self.number, self.line, self.promised = 0, "", layout.promised or 0

    def __iter__(self) -> Iterator[str]:
        first_line, has_counts = self.layout.first_line, self.layout.promised is not None
        header = self.layout.names if self.layout.has_header else []
        for number, line in numbered_lines(self.path):
            self.number, self.line = number, line
            if self.number < first_line or is_comment(number, line, header):
                continue
            if has_counts and (count := count_in(self.line)) is not None:
                self.promised += count  # a PTS file may hold several scans
            else:
                yield self.line.translate(_DECIMAL_COMMA) if self.decimal_comma else self.line


def _number_or_gap(cell: str) -> float:
    """pandas leaves the cell of a NaN empty."""
    return float(respelled(cell.strip()).replace("_", " ") or "nan")  # Python would allow 1_000


def _load(path: Path, layout: Layout, chosen: list[int]) -> list[Array]:
    # The other columns are read too, as one letter, so that a row with a cell missing is an error.
    dtype = [(str(at), "f8" if at in chosen else "U1") for at in range(len(layout.names))]
    failures = []
    marks = (False,) if layout.separator == "," else (False, True)
    slowly: Any = dict.fromkeys(chosen, _number_or_gap)
    for converters, decimal_comma in product((None, slowly), marks):
        rows = _Rows(path, layout, decimal_comma)
        try:
            table = np.loadtxt(
                iter(rows),
                dtype,
                delimiter=layout.separator,
                quotechar='"',
                comments=None,
                ndmin=1,
                converters=converters,
                encoding=None,
            )
        except AmbiguousLineError:
            raise
        except ValueError:
            failures.append((rows.number, rows.line.rstrip("\n")))
            continue
        if len(table) < rows.promised:
            raise ValueError(
                f"its count line promises {rows.promised:,} points, but it holds {len(table):,}"
            )
        return [table[str(at)] for at in chosen]
    number, line = max(failures)
    raise ValueError(
        f"line {number} should have {len(dtype)} cells, with plain numbers and one kind of "
        f"decimal mark for {', '.join(layout.names[at] for at in chosen)}, but is {line!r:.200}"
    )


def _check_guess(path: Path, layout: Layout, points: Array) -> None:
    """For a table without a header, whose rows can show that it is not what it seems."""
    check_not_transposed(len(points), len(layout.names))
    line = next(line for number, line in numbered_lines(path) if number == layout.first_line)
    if np.isnan(points).all(axis=0).any() and re.search(r"(^|[,;|\t]) *[,;|\t]", line):
        raise ValueError("one of its first three columns is empty; add a header that names x, y, z")
    first, steps = points[:, 0], np.diff(points[:, 0])
    has_fractions = (np.modf(points[:, :3])[0] != 0).any()
    if any(layout.names[3:]) and len(points) >= _FEWEST_NUMBERED_ROWS:
        are_ids = (steps > 0).all() and (first == np.round(first)).all() and has_fractions
        if are_ids or (steps == 1).all():
            raise ValueError("its first column counts the rows; add a header, such as 'id x y z'")
    numbering = map(str, range(len(layout.names)))
    if has_fractions and layout.separator and line.strip() == layout.separator.join(numbering):
        raise ValueError(
            f"line {layout.first_line} may be a point, or the column numbers that pandas writes; "
            "put a header such as 'x,y,z' above it, or in its place"
        )


def _columns(path: Path, layout: Layout, chosen: list[int]) -> list[Array]:
    columns = _load(path, layout, chosen)
    if not layout.has_header:
        with np.errstate(invalid="ignore"):
            _check_guess(path, layout, np.stack(columns[:3], axis=1))
    return columns


def read_text(path: Path) -> Stored:
    if layout := find_layout(path):
        return Stored(layout.names, partial(_columns, path, layout))
    return Stored((), None)
