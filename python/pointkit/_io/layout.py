"""Finds the header, first row and separator of a table as people save it."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointkit._io.columns import XYZ, plain, usual_names
from pointkit._io.numbers import NOT_FINITE

_MOST_TITLE_LINES = 100
_LONGEST_LINE = 1_000_000
_SEPARATORS = (";", "\t", ",", "|", None)  # the last is any white space
_BLANK = ' \t\n,;|"\ufeff\x1a'
_SPREADSHEET_ERROR = r"#N/A|#[A-Z/0]+[!?]|#{3,}(?=[,;|\t][-+.\d#])"
_COMMENT = re.compile(rf"\s*(?!{_SPREADSHEET_ERROR})(//|#)")
_NUMBER = re.compile(
    rf"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity|{NOT_FINITE})", re.I
)
# What stands where a number belongs: one with its thousands set off, or a mark for a missing one.
_VALUE = re.compile(
    rf"{_NUMBER.pattern}|[-+]?\d+([\s'.,]\d+)+|n/?a|null|none|[-?]|#+|{_SPREADSHEET_ERROR}", re.I
)
_UNIT = re.compile(r" *(\([^)]*\)|\[[^]]*])|(?<=\b[xyzXYZ])_(?i:[cm]?m|ft|coord\w*)\b")
_LABEL = re.compile(r"^[A-Za-z ]+: ")  # Columns: x y z
_COLUMN_WORDS = {*usual_names(7), "id", "index", "time", "lat", "lon", "latitude", "longitude"}


class AmbiguousLineError(ValueError):
    pass


class Layout(NamedTuple):
    first_line: int
    separator: str | None
    names: list[str]
    has_header: bool
    promised: int | None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from ((n, line) for n, line in enumerate(file, 1) if line.strip(_BLANK))


def _cells(line: str, separator: str | None) -> list[str]:
    # As objects: for text, NumPy would make room for 50,000 such rows.
    row = np.loadtxt([line], object, delimiter=separator, quotechar='"', comments=None, ndmin=1)
    return [cell.strip() for cell in row.tolist()]


def _numbers(cells: Iterable[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _values(cells: Iterable[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell)) for cell in cells)


def _best_separator(line: str, heading: str = "") -> str | None:
    for separator in ";\t,|":  # the header's, though empty cells may hide it in this row
        cells = _cells(line, separator)
        if 1 < len(cells) == len(_cells(heading or "-", separator)) and "" in cells:
            return separator
    for separator in ";\t":  # at spaces or commas, a cell such as 1 234,5 would fall apart
        cells = _cells(line, separator)
        if _values(cells) >= max(len(XYZ), _numbers(cells) + 1):
            return separator

    def merit(separator: str | None) -> tuple[int, int, int]:
        cells = _cells(line, separator)
        return _numbers(cells), _values(cells) * (len(cells) > 1), -len(cells)

    return max(_SEPARATORS, key=merit)


def _is_row(cells: list[str], separator: str | None, header: list[str]) -> bool:
    if header:
        axes = (cell for cell, name in zip(cells, header, strict=False) if plain(name) in XYZ)
        return _numbers(cells) + _values(axes) > 0
    if _numbers(cells[: len(XYZ)]) == len(XYZ):
        return True
    values = _values(cells)
    is_title = separator is None and values < len(XYZ) and not _values(cells[:1])  # Scan 1 2024
    return 2 * values > sum(map(bool, cells)) and not is_title


def _names(line: str) -> list[str]:
    bare = _LABEL.sub("", _UNIT.sub("", line).lstrip("#/% ")).rstrip(_BLANK.replace('"', ""))
    return _cells(bare, next(s for s in _SEPARATORS if s is None or s in bare)) if bare else []


def count_in(line: str) -> int | None:
    bare = line.strip(_BLANK)
    return int(bare) if bare.isdecimal() else None


def _is_mostly_empty_row(line: str, heading: str) -> bool:
    """Such as pandas' "0,,,". CloudCompare, which has a count line, puts // before its header."""
    is_as_wide = any(0 < line.count(mark) == heading.count(mark) for mark in ";\t,|")
    return is_as_wide and not _COMMENT.match(heading)


def is_comment(number: int, line: str, header: list[str]) -> bool:
    if not _COMMENT.match(line):
        return False
    may_be_cell = header and plain(header[0]) not in XYZ and re.match(r"#\w", line)
    if may_be_cell and _numbers(_cells(line, _best_separator(line))) >= len(XYZ):
        raise AmbiguousLineError(
            f"line {number} may be a comment, or a row whose {header[0]!r} starts with #; put "
            "that cell in quotes, or a space after the # of a comment"
        )
    return True


def find_layout(path: Path) -> Layout | None:
    """None for a file without rows."""
    header: list[str] = []
    heading, above, has_title, promised = "", "", False, None
    for number, line in islice(numbered_lines(path), _MOST_TITLE_LINES + 1):
        if "\0" in line:
            raise ValueError("it is binary or UTF-16; save it as UTF-8 text")
        if len(line) > _LONGEST_LINE:
            raise ValueError(
                f"line {number} has more than {_LONGEST_LINE:,} characters; if it is a whole axis, "
                "transpose it, so that each row is a point"
            )
        if set(XYZ) <= set(map(plain, names := _names(line))):
            header, heading = names, line
        elif (count := count_in(line)) is not None and not _is_mostly_empty_row(line, heading):
            promised = count
        elif is_comment(number, line, header):
            above = line
        else:
            separator = _best_separator(line, heading)
            if _is_row(_cells(line, separator), separator, header):
                names, has_header = _columns(number, line, separator, heading, above)
                return Layout(number, separator, names, has_header, promised)
            above, has_title = line, True
    if (
        promised
        or (has_title and not header)
        or any(islice(numbered_lines(path), _MOST_TITLE_LINES, None))
    ):
        raise ValueError(f"no row of numbers follows within {_MOST_TITLE_LINES} lines of its start")
    return None


def _columns(
    number: int, line: str, separator: str | None, heading: str, above: str
) -> tuple[list[str], bool]:
    """A name for each cell of the first row, and whether they are from the header in `heading`."""
    cells, header = _cells(line, separator), _names(heading)
    used = len(cells) - next(n for n, cell in enumerate([*cells[::-1], "x"]) if cell)
    if len(header) != len(cells) and _is_sentence(header, used):
        header = []
    starts_as_prose = _COMMENT.match(heading) and _COLUMN_WORDS.isdisjoint(map(plain, header[:2]))
    if not header:
        _check_unnamed(number, line, above, separator, used)
    elif not used <= len(header) <= len(cells):
        raise ValueError(f"the header has {len(header)} columns, but line {number} has {used}")
    elif starts_as_prose and _numbers(cells[:2]) == 2:
        raise ValueError(
            f"the comment {' '.join(header)!r:.200} may be its header; remove it, or its #"
        )
    names = header or usual_names(used)
    return names + [""] * (len(cells) - len(names)), bool(header)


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
    is_header = (
        len(words) == used
        and not re.search(r"\s\d", above)
        and (bool(separator and separator in above) or not _COLUMN_WORDS.isdisjoint(words))
    )
    has_moved_axis = any(word in XYZ and XYZ.index(word) != at for at, word in enumerate(words))
    if is_header and (used > len(XYZ) or has_moved_axis):
        raise ValueError(f"its header must name x, y and z, but is {above.strip()!r:.200}")
