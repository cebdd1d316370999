"""Finds the layout of a table as people save it. NumPy then reads its numbers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointkit._io.columns import XYZ, Cloud, check_not_transposed, places, plain, usual_names
from pointkit._operator import Array

_MOST_TITLE_LINES = 100
_SEPARATORS = (";", "\t", ",", "|", None)  # the last is any white space
_BLANK = ' \t\n,;|"\ufeff\x1a'
_SPREADSHEET_ERROR = r"#N/A|#[A-Z/0]+[!?]|#{3,}(?=[,;|\t][-+.\d#])"
_COMMENT = re.compile(rf"\s*(?!{_SPREADSHEET_ERROR})(//|#)")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
# What stands where a number belongs: one with its thousands set off, or a mark for a missing one.
_VALUE = re.compile(
    rf"{_NUMBER.pattern}|[-+]?\d+([\s'.,]\d+)+|n/?a|null|none|[-?]|#+|{_SPREADSHEET_ERROR}", re.I
)
_UNIT = re.compile(r" *(\([^)]*\)|\[[^]]*])|(?<=\b[xyzXYZ])_([cm]?m|ft)\b")
_COLUMN_WORDS = {*usual_names(7), "id", "index", "time", "lat", "lon", "latitude", "longitude"}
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


def _values(cells: Iterable[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell)) for cell in cells)


def _best_separator(line: str) -> str | None:
    for separator in ";\t":  # never part of a number, as a space or a comma can be
        if _values(_cells(line, separator)) >= len(XYZ):
            return separator

    def merit(separator: str | None) -> tuple[int, int, int]:
        cells = _cells(line, separator)
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        return numbers, _values(cells) * (len(cells) > 1), -len(cells)

    return max(_SEPARATORS, key=merit)


def _is_row(cells: list[str], separator: str | None, has_header: bool) -> bool:
    values = _values(cells)
    if has_header:
        return values > 0
    is_title = separator is None and values < len(XYZ) and not _values(cells[:1])  # Scan 1 2024
    return 2 * values > sum(map(bool, cells)) and not is_title


def _names(line: str) -> list[str]:
    bare = _UNIT.sub("", line).lstrip("#/% ").rstrip(_BLANK.replace('"', ""))
    return _cells(bare, next(s for s in _SEPARATORS if s is None or s in bare)) if bare else []


def _count(line: str) -> int | None:
    bare = line.strip(_BLANK)
    return int(bare) if bare.isdecimal() else None


def _find_layout(path: Path) -> _Layout | None:
    """None for a file without rows."""
    header: list[str] = []
    above, has_title, promised = "", False, None
    for number, line in islice(_lines(path), _MOST_TITLE_LINES + 1):
        if "\0" in line:
            raise ValueError("it is binary or UTF-16; save it as UTF-8 text")
        if set(XYZ) <= set(map(plain, names := _names(line))):
            header = names
        elif (count := _count(line)) is not None:
            promised = count
        elif _COMMENT.match(line):
            above = line
        else:
            separator = _best_separator(line)
            if _is_row(cells := _cells(line, separator), separator, bool(header)):
                used = len(cells) - next(n for n, cell in enumerate([*cells[::-1], "x"]) if cell)
                if _is_sentence(header, used):
                    header = []
                if not header:
                    _check_unnamed(number, line, above, separator, used)
                elif not used <= len(header) <= len(cells):
                    raise ValueError(
                        f"the header has {len(header)} columns, but line {number} has {used}"
                    )
                names = header or usual_names(used)
                spare = [""] * (len(cells) - len(names))
                return _Layout(number, separator, names + spare, bool(header), promised)
            above, has_title = line, True
    if promised or (has_title and not header) or any(islice(_lines(path), _MOST_TITLE_LINES, None)):
        raise ValueError(f"no row of numbers follows within {_MOST_TITLE_LINES} lines of its start")
    return None


def _is_sentence(words: list[str], columns: int) -> bool:
    """Such as "Columns are x y z in metres", above three columns."""
    axes = tuple(axis for axis in map(plain, words) if axis in XYZ)
    return columns == len(XYZ) and len(words) > columns + 1 and axes == XYZ


def _check_unnamed(number: int, line: str, above: str, separator: str | None, used: int) -> None:
    """Refuses where the first three columns may not be x, y and z."""
    if used < len(XYZ):
        raise ValueError(f"line {number} has {used} columns, but a point needs x, y and z")
    if separator == "," and re.search(r"\d,\d", line) and re.search(r",\s+\S", line):
        raise ValueError(
            f"line {number} may have commas both between and within numbers; use decimal points "
            "and one separator, or add a header"
        )
    words = [plain(name) for name in _names(above)]
    is_header = len(words) == used and (
        bool(separator and separator in above) or not _COLUMN_WORDS.isdisjoint(words)
    )
    has_moved_axis = any(word in XYZ and XYZ.index(word) != at for at, word in enumerate(words))
    if is_header and (used > len(XYZ) or has_moved_axis):
        raise ValueError(f"its header must name x, y and z, but is {above.strip()!r:.200}")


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
        f"decimal mark for {', '.join(layout.names[at] for at in chosen)}, but is {line!r:.200}"
    )


def _check_guess(path: Path, layout: _Layout, points: Array) -> None:
    """For a table without a header, whose rows can show that it is not what it seems."""
    check_not_transposed(len(points), len(layout.names))
    first, steps = points[:, 0], np.diff(points[:, 0])
    has_fractions = (np.modf(points[:, :3])[0] != 0).any()
    if any(layout.names[3:]) and len(points) >= _FEWEST_NUMBERED_ROWS:
        are_ids = (steps > 0).all() and (first == np.round(first)).all() and has_fractions
        if are_ids or (steps == 1).all():
            raise ValueError("its first column counts the rows; add a header, such as 'id x y z'")
    line = next(line for number, line in _lines(path) if number == layout.first_line)
    if has_fractions and line.strip() == ",".join(map(str, range(len(layout.names)))):
        raise ValueError(
            f"line {layout.first_line} may be a point, or the column numbers that pandas writes; "
            "put a header such as 'x,y,z' above it, or in its place"
        )


def read_text(path: Path, wanted: Sequence[str]) -> Cloud:
    layout = _find_layout(path)
    if layout is None:
        return Cloud(np.empty((0, len(wanted))))
    points = _load(path, layout, places(layout.names, wanted))
    if not layout.has_header:
        with np.errstate(invalid="ignore"):
            _check_guess(path, layout, points)
    return Cloud(points)
