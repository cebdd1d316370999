"""OFF, after Geomview's description of the format."""

import re
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.damage import check_count, count_of
from pointkit._io.numbers import Lines, parse_lines, pieces_of
from pointkit._io.stored import Polygons, Stored, places_of_runs

_KEYWORD = re.compile(r"\s*((?:ST)?[CN]{0,2})OFF", re.IGNORECASE)  # ModelNet's counts touch it
_Places = tuple[Array, Array]  # where each vertex starts among the numbers, and each face


def _by_lines(lines: Lines, vertices: int, faces: int, edges: int) -> _Places | None:
    """Most files have a line for each, which may end with a normal or a colour of any length."""
    starts, widths = lines.starts()[1:], lines.widths[1:]
    if not 0 <= len(widths) - vertices - faces <= edges or (widths[:vertices] < 3).any():
        return None
    of_faces = slice(vertices, vertices + faces)
    sizes = lines.numbers[starts[of_faces]]
    is_whole = (sizes >= 0) & (sizes < widths[of_faces]) & (sizes % 1 == 0)
    return (starts[:vertices], starts[of_faces]) if is_whole.all() else None


def _by_numbers(
    lines: Lines, vertices: int, faces: int, width: int, has_colours: bool
) -> _Places | None:
    """White space is free, except that a face's colour lasts to the end of its line."""
    numbers, ends, at = lines.numbers, lines.widths.cumsum(), 3 + vertices * width
    starts: list[int] = []
    while len(starts) < faces and at < len(numbers) and numbers[at] >= 0 and numbers[at] % 1 == 0:
        starts.append(at)
        at += 1 + int(numbers[at])
        if has_colours and at < len(numbers):
            at = int(ends[ends.searchsorted(at)])
    if len(starts) < faces or at != len(numbers):
        return None
    return 3 + width * np.arange(vertices), np.array(starts, np.int64)


def _faces(numbers: Array, starts: Array) -> Polygons:
    sizes = numbers[starts].astype(np.int64)
    return Polygons(sizes, numbers[places_of_runs(starts + 1, sizes)])


def read_off(path: Path) -> Stored:
    pieces = pieces_of(path.open("rb"))
    first = next((piece for piece in pieces if piece.strip()), "")
    keyword = _KEYWORD.match(first)
    lines = Lines.joined(
        map(parse_lines, chain([first[keyword.end() if keyword else 0 :]], pieces))
    )
    if len(lines.numbers) < 2:
        raise ValueError("not an OFF file, which starts with OFF and its counts")
    counts = [*lines.numbers[: 2 if lines.widths[0] == 2 else 3], 0, 0][:3]
    vertices, faces, edges = (count_of(f"{count:.15g}", "its rows") for count in counts)
    kind = keyword[1].upper() if keyword else ""
    bare = 3 + 3 * ("N" in kind) + 2 * ("ST" in kind)
    with np.errstate(invalid="ignore"):
        readings = chain(
            [_by_lines(lines, vertices, faces, edges)] if lines.widths[0] in (2, 3) else [],
            (
                _by_numbers(lines, vertices, faces, bare + colour, has_colours)
                for has_colours in (False, True)
                for colour in ((4, 3) if "C" in kind else (0,))
            ),
        )
        found = next(filter(None, readings), None)
    if found is None:
        check_count(len(lines.widths) - 1, vertices + faces, "vertices and faces")
        raise ValueError("a vertex lacks a coordinate, or a face does not list its corners")
    points = lines.numbers[found[0][:, None] + np.arange(3)]
    return Stored.mesh(points, partial(_faces, lines.numbers, found[1]) if faces else None)
