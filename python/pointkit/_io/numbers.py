"""From bytes to text, and from text to numbers as C programs print them."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple, TextIO

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.colours import is_packed, packed_from_text
from pointkit._io.columns import LARGEST_EXACT, XYZ, plain

# Microsoft's, where fewer digits round 1.#INF to 1.#IO or 1.#J, and 1.#QNAN to 1.#QO or 1.#R.
NOT_FINITE = r"1\.#(?:INF|IND|[QS]NAN|[IQ]O|[JR])\d*(?:e\+0+)?|nan\([a-z]*\)"
_NOT_FINITE = re.compile(NOT_FINITE, re.IGNORECASE)
PIECE = 1 << 20  # characters that are parsed at a time

# A number whose type a header declares: the nearest float64, what an integer has beyond that, and
# whether float32 gives back its printed digits.
PRINTED = np.dtype([("value", "f8"), ("rest", "i2"), ("fits_float32", "?")])


def as_text(source: BinaryIO | bytes) -> TextIO:
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    return io.TextIOWrapper(file, "utf-8-sig", "replace")


def respelled(text: str) -> str:
    """With Python's words for what is not finite."""
    if "#" not in text and "(" not in text:
        return text
    return _NOT_FINITE.sub(lambda word: "inf" if "INF" in word[0].upper() else "nan", text)


def pieces_of(source: BinaryIO | bytes) -> Iterator[str]:
    """Whole lines without comments, so few that their words take little memory."""
    with as_text(source) as text:
        while piece := text.readlines(PIECE):
            while piece[-1].rstrip().endswith("\\"):  # OBJ continues such a line
                piece.append(text.readline())
            yield re.sub("#.*", "", respelled("".join(piece)))


class Lines(NamedTuple):
    """The numbers of the lines that are not empty, and how many each has."""

    numbers: Array
    widths: Array

    @classmethod
    def joined(cls, pieces: Iterable["Lines"], dtype: Any = float) -> "Lines":
        nothing = cls(np.empty(0, dtype), np.empty(0, np.int64))
        return cls(*map(np.concatenate, zip(nothing, *pieces, strict=True)))

    def starts(self) -> Array:
        return self.widths.cumsum() - self.widths


def _numbers(text: str) -> Array:
    """They stand between white space, and so a comma can only be a decimal one."""
    with suppress(ValueError):
        return np.loadtxt([text.replace("\n", " ").replace(",", ".")], ndmin=1, comments=None)
    lines = [*filter(str.strip, text.split("\n"))]
    if len(lines) > 1:
        _numbers("\n".join(lines[: len(lines) // 2]))
        _numbers("\n".join(lines[len(lines) // 2 :]))
    raise ValueError(f"the line {lines[0].strip()!r:.200} is not numbers between spaces")


def parse_lines(text: str, dtype: Any = float) -> Lines:
    """`dtype` is float or PRINTED."""
    if not text or text.isspace():
        return Lines.joined([], dtype)
    numbers = _numbers(text)
    letters = np.frombuffer(f" {text}\n".encode("ascii", "replace"), np.uint8)
    edges = np.flatnonzero(np.diff(letters > ord(" "))) + 1
    starts, ends = edges[::2], edges[1::2]
    if len(starts) != len(numbers) or not text.isascii():
        raise ValueError("its numbers are set apart by something other than plain spaces")
    widths = np.diff(starts.searchsorted(np.flatnonzero(letters == ord("\n"))), prepend=0)
    found = numbers if dtype is float else _as_printed(numbers, letters, starts, ends)
    return Lines(found, widths[widths > 0])


def _as_printed(numbers: Array, letters: Array, starts: Array, ends: Array) -> Array:
    exponents = np.flatnonzero(letters | 32 == ord("e"))
    points = np.flatnonzero((letters == ord(".")) | (letters == ord(",")))
    scaled, fractional = (starts.searchsorted(at, "right") - 1 for at in (exponents, points))
    digits_end, last_place = ends.copy(), np.zeros(len(numbers))
    digits_end[scaled] = exponents
    last_place[fractional] = points + 1 - digits_end[fractional]
    printed = np.zeros(len(numbers), PRINTED)
    with np.errstate(all="ignore"):
        last_place[scaled] += np.floor(np.log10(np.abs(numbers[scaled])))
        leeway = 10**last_place / 2 + np.spacing(np.abs(numbers))
        printed["fits_float32"] = ~(np.abs(numbers.astype(np.float32) - numbers) > leeway)
    printed["value"] = numbers
    is_long = (np.abs(numbers) >= LARGEST_EXACT) & (np.abs(numbers) <= 2.0**64)
    is_long[scaled] = is_long[fractional] = False
    for at in np.flatnonzero(is_long & (ends - starts < 99)):
        printed["rest"][at] = int(letters[starts[at] : ends[at]].tobytes()) - int(numbers[at])
    return printed


def printed_lines(body: bytes) -> Lines:
    pieces = pieces_of(body.rstrip(b"\0\x1a"))
    return Lines.joined((parse_lines(piece, PRINTED) for piece in pieces), PRINTED)


def integers(values: Sequence[int]) -> Array | None:
    for kind in (np.int64, np.uint64):
        if np.iinfo(kind).min <= min(values) and max(values) <= np.iinfo(kind).max:
            return np.array(values, kind)
    return None


def as_declared(columns: Sequence[tuple[str, Array, Any]]) -> list[tuple[str, Array]]:
    """Named columns of PRINTED numbers, each in its declared type if that loses no digit."""
    axes_fit = all(c["fits_float32"].all() for name, c, _ in columns if plain(name) in XYZ)

    def best(name: str, printed: Array, kind: Any) -> Array:
        wide = printed["value"]
        if printed["rest"].any() and (wide % 1 == 0).all():
            exact = integers([int(value) + rest for value, rest, _ in printed.tolist()])
            if exact is not None:
                return exact
        cast = wide.astype(kind)
        if cast.dtype == np.float32 and is_packed(name, cast):
            return packed_from_text(wide)
        if cast.dtype.kind == "f":
            return (
                wide.astype("f4")
                if cast.itemsize < 8 and axes_fit and printed["fits_float32"].all()
                else wide
            )
        return cast if np.array_equal(cast, wide) else wide

    with np.errstate(over="ignore", invalid="ignore"):
        return [(name, best(name, printed, kind)) for name, printed, kind in columns]
