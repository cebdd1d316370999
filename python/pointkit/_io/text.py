"""Finds the layout of a table as people save it. NumPy then reads its numbers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointkit._io.columns import XYZ, Cloud, places, plain, usual_names
from pointkit._operator import Array

_MOST_TITLE_LINES = 100
_SEPARATORS = (";", "\t", ",", "|", None)  # the last is any white space
_BLANK = ' \t\n,;|"\ufeff\x1a'
_COMMENT = re.compile(r"\s*(//|#(?!N/A|[A-Z/0]+[!?]))")  # and no spreadsheet's #DIV/0!
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_UNIT = re.compile(r" *(\([^)]*\)|\[[^]]*])")
_DECIMAL_COMMA = str.maketrans(",.", ".,")
_FEWEST_NUMBERED_ROWS = 10


class _Layout(NamedTuple):
    first_line: int
    separator: str | None
    names: list[str]
    has_header: bool
    promised: int | None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from ((n, line) for n, line in enumerate(file, 1) if line.strip(_BLANK))


def _cells(line: str, separator: str | None) -> list[str]:
    row = np.loadtxt([line], str, delimiter=separator, quotechar='"', comments=None, ndmin=1)
    return [cell.strip() for cell in row.tolist()]


def _numbers(cells: Iterable[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _best_separator(line: str) -> str | None:
    def merit(separator: str | None) -> tuple[int, int]:
        cells = _cells(line, separator)
        return _numbers(cells), -len(cells)

    return max(_SEPARATORS, key=merit)


def _names(line: str) -> list[str]:
    bare = _UNIT.sub("", line).lstrip("#/% ").rstrip(_BLANK.replace('"', ""))
    return _cells(bare, next(s for s in _SEPARATORS if s is None or s in bare)) if bare else []


def _count(line: str) -> int | None:
    bare = line.strip(_BLANK)
    return int(bare) if bare.isdecimal() else None


def _find_layout(path: Path) -> _Layout | None:
    """None for a file without rows."""
    header: list[str] = []
    title, promised = "", None
    for number, line in islice(_lines(path), _MOST_TITLE_LINES + 1):
        if "\0" in line:
            raise ValueError("it is binary or UTF-16; save it as UTF-8 text")
        if set(XYZ) <= set(map(plain, names := _names(line))):
            header = names
        elif (count := _count(line)) is not None:
            promised = count
        elif not _COMMENT.match(line):
            separator = _best_separator(line)
            cells = _cells(line, separator)
            used = len(cells) - next(n for n, cell in enumerate([*cells[::-1], "x"]) if cell)
            is_mostly_numbers = 2 * _numbers(cells) > sum(map(bool, cells))
            if is_mostly_numbers or (header and _numbers(cells)):
                _check_columns(number, header, title, separator, used, len(cells))
                names = header or usual_names(used)
                spare = [""] * (len(cells) - len(names))
                return _Layout(number, separator, names + spare, bool(header), promised)
            title = line
    if promised or (title and not header) or any(islice(_lines(path), _MOST_TITLE_LINES, None)):
        raise ValueError(f"no row of numbers follows within {_MOST_TITLE_LINES} lines of its start")
    return None


def _check_columns(
    number: int, header: list[str], title: str, separator: str | None, used: int, cells: int
) -> None:
    if header and not used <= len(header) <= cells:
        raise ValueError(f"the header has {len(header)} columns, but line {number} has {used}")
    if not header and used < 3:
        raise ValueError(f"line {number} has {used} columns, but a point needs x, y and z")
    if not header and separator and separator in title and used > 3 and len(_names(title)) == used:
        raise ValueError(f"its header must name x, y and z, but is {title.strip()!r:.200}")


class _Rows:
    """The lines of data. NumPy takes them one by one, so the last is where it stopped."""

    def __init__(self, path: Path, layout: _Layout, decimal_comma: bool) -> None:
        self.path, self.layout, self.decimal_comma = path, layout, decimal_comma
        self.number, self.line, self.promised = 0, "", layout.promised or 0

    def __iter__(self) -> Iterator[str]:
        first_line, has_counts = self.layout.first_line, self.layout.promised is not None
        for number, line in _lines(self.path):
            self.number, self.line = number, line
            if self.number < first_line or _COMMENT.match(line):
                continue
            if has_counts and (count := _count(self.line)) is not None:
                self.promised += count  # a PTS file may hold several scans
            else:
                yield self.line.translate(_DECIMAL_COMMA) if self.decimal_comma else self.line


def _load(path: Path, layout: _Layout, chosen: list[int]) -> Array:
    # The other columns are read too, as one letter, so that a row with a cell missing is an error.
    dtype = [(str(at), "f8" if at in chosen else "U1") for at in range(len(layout.names))]
    failures = []
    for decimal_comma in (False,) if layout.separator == "," else (False, True):
        rows = _Rows(path, layout, decimal_comma)
        try:
            table = np.loadtxt(
                iter(rows), dtype, delimiter=layout.separator, quotechar='"', comments=None, ndmin=1
            )
        except ValueError:
            failures.append((rows.number, rows.line.strip()))
            continue
        if len(table) < rows.promised:
            raise ValueError(
                f"its count line promises {rows.promised:,} points, but it holds {len(table):,}"
            )
        return np.stack([table[str(at)] for at in chosen], axis=1)
    number, line = max(failures)
    raise ValueError(
        f"line {number} should have {len(dtype)} cells, with plain numbers and one kind of "
        "decimal mark "
        f"for {', '.join(layout.names[at] for at in chosen)}, but is {line!r:.200}"
    )


def read_text(path: Path, wanted: Sequence[str]) -> Cloud:
    layout = _find_layout(path)
    if layout is None:
        return Cloud(np.empty((0, len(wanted))))
    points = _load(path, layout, places(layout.names, wanted))
    may_be_numbered = not layout.has_header and any(layout.names[3:])
    if (
        may_be_numbered
        and len(points) >= _FEWEST_NUMBERED_ROWS
        and (np.diff(points[:, 0]) == 1).all()
    ):
        raise ValueError("its first column counts the rows; add a header, such as 'id x y z'")
    return Cloud(points)
