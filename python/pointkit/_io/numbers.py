"""Numbers in text, as C programs print them."""

import io
import re
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from pointkit._calls.description import Array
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


def numbers_in(text: str) -> Array:
    """Between any white space, and so a comma can only be a decimal one."""
    words = text.replace(",", ".").split()
    return np.fromiter(map(float, words), np.float64, len(words))


def without_comments(text: str) -> str:
    return re.sub("#.*", "", respelled(text))


def lines_of_numbers(body: bytes) -> tuple[Array, Array]:
    """All the numbers, and how many each line has that is not empty."""
    text = io.TextIOWrapper(io.BytesIO(body.rstrip(b"\0\x1a")), "latin-1")
    numbers, widths = [np.empty(0)], array("q")
    while lines := text.readlines(_PIECE):
        piece = without_comments("".join(lines))
        numbers.append(numbers_in(piece))
        widths.extend(filter(None, map(len, map(str.split, piece.split("\n")))))
    return np.concatenate(numbers), np.frombuffer(widths, np.int64)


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

    def holds(name: str, wide: Array, cast: Array) -> bool:
        if cast.dtype.kind != "f":
            return np.array_equal(cast, wide)
        return not is_survey or plain(name) in ("rgb", "rgba")

    return [(name, cast if holds(name, wide, cast) else wide) for name, wide, cast in narrow]
