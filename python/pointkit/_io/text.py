"""A table of text, in one pass: NumPy parses a piece of plain rows, and `csv` any other piece."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.columns import LARGEST_EXACT, NORMAL, RGB, XYZ, check_width, plain
from pointkit._io.layout import (
    BLANK,
    MOST_TITLE_LINES,
    NUMBER,
    Layout,
    find_layout,
    matches,
)
from pointkit._io.numbers import PIECE, as_text, integers, respelled
from pointkit._io.rows import MOST_LINES_IN_A_CELL, SUMMARY, Rows
from pointkit._io.stored import Stored
from pointkit._io.unnamed import Names, with_names

_LONGEST_LINE = 1_000_000
# The names that a format fixes, by the number of columns.
_FIXED = {
    (".pts", 4): (*XYZ, "intensity"),
    (".pts", 7): (*XYZ, "intensity", *RGB),
    (".xyzrgb", 6): (*XYZ, *RGB),
    (".xyzn", 6): (*XYZ, *NORMAL),
}
_COMMENTED = re.compile(r"^[ \t]*(#|//)", re.MULTILINE)
_SWAPPED = str.maketrans(",.", ".,")
_WHOLE = re.compile(r"[-+]?\d{1,40}")
_TWO_MARKS = "numbers must have one kind of decimal mark, and no commas between thousands"
_MIXED = "it has integers that float64 cannot hold, beside cells that are not 64-bit integers"


class _Column:
    def __init__(self) -> None:
        self.pieces: list[Array] = []
        self.marks: set[str] = set()  # decimal ones
        self.fault = ""  # why it cannot be read, which matters only once it is asked for

    def kind(self) -> str:
        """The dtype for NumPy to parse it as, once a first piece has shown it."""
        return "U1" if self.fault else self.pieces[-1].dtype.str if self.pieces else ""

    def add_parsed(self, values: Array, mark: str) -> None:
        self.pieces.append(np.broadcast_to(np.nan, len(values)) if self.fault else values.copy())
        if mark not in self.marks and (np.abs(np.modf(self.pieces[-1])[0]) > 0).any():
            self.marks.add(mark)

    def add_cells(self, cells: tuple[str, ...], numbers: tuple[int, ...]) -> None:
        cells = tuple("" if cell == "NA" else cell for cell in cells)  # as R writes it
        odd = () if self.fault else filterfalse(NUMBER.fullmatch, filter(None, cells))
        for cell in islice(odd, 1):
            number = numbers[cells.index(cell)]
            self.fault = f"line {number} has {cell!r:.50} there, which is no plain number"
        if self.fault:
            return self.pieces.append(np.broadcast_to(np.nan, len(cells)))
        text = respelled("\n".join([cell or "nan" for cell in cells]))
        self.marks |= {mark for mark in ".," if mark in text}
        values = np.array(text.replace(",", ".").split(), float)
        long = np.flatnonzero(np.abs(values) >= LARGEST_EXACT)
        if any(_WHOLE.fullmatch(cells[at]) and int(cells[at]) != values[at].item() for at in long):
            exact = integers([*map(int, cells)]) if matches(_WHOLE, cells) == len(cells) else None
            self.fault = _MIXED if exact is None else ""
            values = values if exact is None else exact
        return self.pieces.append(values)

    def joined(self) -> Array:
        pieces, self.pieces = self.pieces, []
        if kinds := {piece.dtype for piece in pieces if piece.dtype != float}:
            with np.errstate(invalid="ignore"):
                whole = [piece.astype(max(kinds, key=str)) for piece in pieces]
            if all(map(np.array_equal, whole, pieces)):
                return np.concatenate(whole)
            self.fault = self.fault or _MIXED
        return np.concatenate(pieces)


def _with_gaps_filled(text: str, layout: Layout) -> str:
    """pandas leaves the cell of a NaN empty. A row of nothing but empty cells is left to fail."""
    gap, text = layout.separator, f"\n{text}\n"
    if gap is None or f"\n{gap * (layout.width - 1)}\n" in text:
        return text
    for before, after in ((gap, gap), (gap, gap), ("\n", gap), (gap, "\n")):
        text = text.replace(before + after, f"{before}nan{after}")
    return text


def _add_plain(columns: list[_Column], lines: list[str], layout: Layout) -> bool:
    """Whether these lines are nothing but whole rows, like those before, and have been added."""
    text, kinds = "".join(lines), [column.kind() for column in columns]
    has_commas = layout.separator != "," and any("," in column.marks for column in columns)
    mark = "," if has_commas else "."
    may_have_comments = ("#" in text or "//" in text) and _COMMENTED.search(text)
    if (
        "" in kinds
        or may_have_comments
        or text.isspace()
        or ("U1" in kinds and SUMMARY.search(text))
    ):
        return False
    options: Any = {"delimiter": layout.separator, "quotechar": '"', "comments": None, "ndmin": 1}
    try:
        table = np.loadtxt(
            _with_gaps_filled(text, layout).translate(_SWAPPED if mark == "," else {}).split("\n"),
            [(str(at), kind) for at, kind in enumerate(kinds)],
            usecols=range(len(kinds)) if layout.has_list else None,
            **options,
        )
    except ValueError:
        return False
    found = [table[str(at)] for at in range(len(kinds))]
    has_joined_lines = '"' in text and len(table) != len(lines) - lines.count("\n")
    if has_joined_lines or any((abs(c) >= LARGEST_EXACT).any() for c in found if c.dtype == float):
        return False
    for column, values in zip(columns, found, strict=True):
        column.add_parsed(values, mark)
    return True


def _head(file: TextIO) -> list[str]:
    lines: list[str] = []
    filled = size = 0
    while filled <= MOST_TITLE_LINES and size < 10 * _LONGEST_LINE and (line := file.readline()):
        if "\0" in line:
            raise ValueError("it is binary or UTF-16; save it as UTF-8 text")
        if len(line) > _LONGEST_LINE:
            raise ValueError(
                f"line {len(lines) + 1} has more than {_LONGEST_LINE:,} characters; if it is a "
                "whole axis, transpose it, so that each row is a point"
            )
        lines.append(line)
        filled, size = filled + bool(line.strip(BLANK)), size + len(line)
    return lines


def _pieces(head: list[str], file: TextIO) -> Iterator[list[str]]:
    """None ends inside a quoted cell."""
    for lines in chain([head], iter(lambda: file.readlines(PIECE), [])):
        is_open = "".join(lines).count('"') % 2
        for _ in range(MOST_LINES_IN_A_CELL):
            if not is_open or not (line := file.readline()):
                break
            lines.append(line)
            is_open ^= line.count('"') % 2
        yield lines


def _parse(path: Path, given: Names | None) -> tuple[Layout, list[_Column]]:
    with as_text(path.open("rb")) as file:
        head = _head(file)
        layout = find_layout(head, given)
        check_width(layout.width)
        rows, columns = Rows(layout), [_Column() for _ in range(layout.width)]
        number = layout.first_line + 1
        for lines in _pieces(head[layout.first_line :], file) if columns else ():
            if _add_plain(columns, lines, layout):
                rows.doubt = ""
            elif found := [*rows.of(lines, number)]:
                numbers, cells = zip(*found, strict=True)
                for column, own in zip(columns, zip(*cells, strict=True), strict=True):
                    column.add_cells(own, numbers)
            number += len(lines)
    if rows.doubt:
        raise ValueError(rows.doubt)
    held = sum(len(piece) for column in columns[:1] for piece in column.pieces)
    if held < (rows.promised or 0):
        raise ValueError(f"its count line promises {rows.promised:,} points, but it holds {held:,}")
    return layout, columns[: len(layout.names) or None] if held else []


def read_text(path: Path, given: Names | None) -> Stored:
    try:
        layout, columns = _parse(path, given)
    except csv.Error as error:
        raise ValueError(f"it is no table of numbers: {error}") from None
    if not columns:
        return Stored((), None)
    arrays = [column.joined() for column in columns]
    named = with_names(arrays, layout.names or given)
    fixed = _FIXED.get((path.suffix.lower(), len(columns)), ())
    is_other_order = len(fixed) == 7 and any((np.abs(np.modf(c)[0]) > 0).any() for c in arrays[4:])
    if fixed and not (layout.names or given or is_other_order):
        named = [*zip(fixed, arrays, strict=True)]
    pairs = [*zip((name for name, _ in named), columns, strict=False)]
    marks = {mark for name, column in pairs if plain(name) in XYZ for mark in column.marks}
    for _, column in pairs:
        if len(marks | column.marks) > 1 or layout.separator in column.marks:
            column.fault = column.fault or _TWO_MARKS
    faults = {at: column.fault for at, column in enumerate(columns) if column.fault}
    if faults and len(named) != len(columns):  # transposed, so that each holds a part of x
        faults = {0: min(faults.values())}
    return Stored.table(named)._replace(faults=faults)
