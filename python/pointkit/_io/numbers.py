"""Numbers in text, as C programs print them."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pointkit._calls.description import Array
from pointkit._io.colours import as_packed, is_packed
from pointkit._io.columns import XYZ, plain

# Microsoft's, where fewer digits round 1.#INF to 1.#IO or 1.#J, and 1.#QNAN to 1.#QO or 1.#R.
NOT_FINITE = r"1\.#(?:INF|IND|[QS]NAN|[IQ]O|[JR])\d*(?:e\+0+)?|nan\([a-z]*\)"
_NOT_FINITE = re.compile(NOT_FINITE, re.IGNORECASE)
_PIECE = 1 << 20  # characters that are split into words at a time
_MOST_ROUNDING = 1e-4  # in the file's unit


def respelled(text: str) -> str:
    """With Python's words for what is not finite."""
    if "#" not in text and "(" not in text:
        return text
    return _NOT_FINITE.sub(lambda word: "inf" if "INF" in word[0].upper() else "nan", text)


class Lines(NamedTuple):
    """The numbers of the lines that are not empty, and how many each has."""

    numbers: Array
    widths: Array

    @classmethod
    def joined(cls, pieces: Iterable["Lines"]) -> "Lines":
        nothing = cls(np.empty(0), np.empty(0, np.int64))
        return cls(*map(np.concatenate, zip(nothing, *pieces, strict=True)))

    def starts(self) -> Array:
        return self.widths.cumsum() - self.widths


def _numbers(line: str) -> list[float]:
    try:
        return [*map(float, line.replace(",", ".").split())]
    except ValueError:
        raise ValueError(f"the line {line.strip()!r:.200} is not numbers between spaces") from None


def parse_lines(lines: Iterable[str]) -> Lines:
    """Numbers stand between white space, and so a comma can only be a decimal one."""
    if not (lines := [*filter(str.strip, lines)]):
        return Lines.joined([])
    try:
        table = np.loadtxt(lines, ndmin=2, comments=None)  # the fast way, for lines of one width
    except ValueError:
        rows = [*map(_numbers, lines)]
        return Lines(np.fromiter(chain.from_iterable(rows), float), np.array([*map(len, rows)]))
    return Lines(table.ravel(), np.full(len(table), table.shape[1]))


def pieces_of(file: BinaryIO) -> Iterator[str]:
    """Whole lines without comments, so few that their words take little memory."""
    with io.TextIOWrapper(file, "utf-8-sig", "replace") as text:
        while piece := text.readlines(_PIECE):
            while piece[-1].rstrip().endswith("\\"):  # OBJ continues such a line
                piece.append(text.readline())
            yield re.sub("#.*", "", respelled("".join(piece)))


def lines_of_numbers(body: bytes) -> Lines:
    pieces = pieces_of(io.BytesIO(body.rstrip(b"\0\x1a")))
    return Lines.joined(parse_lines(piece.split("\n")) for piece in pieces)


def as_declared(columns: Sequence[tuple[str, Array, Any]]) -> list[tuple[str, Array]]:
    """Named columns of text, read as float64, each in its declared type if that holds it."""
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = [(name, wide, wide.astype(kind)) for name, wide, kind in columns]
        # Some tools declare survey coordinates as float, and write all their digits.
        is_survey = any(
            (np.abs(cast - wide) > _MOST_ROUNDING).any()
            for name, wide, cast in narrow
            if plain(name) in XYZ
        )

    def best(name: str, wide: Array, cast: Array) -> Array:
        if cast.dtype.kind != "f":
            return cast if np.array_equal(cast, wide) else wide
        if not is_packed(name, cast):
            return wide if is_survey else cast
        # A whole number that no float32 equals is the bits themselves.
        bits = as_packed(name, wide)
        return bits if is_packed(name, bits) and not np.array_equal(cast, wide) else cast

    return [(name, best(name, wide, cast)) for name, wide, cast in narrow]
