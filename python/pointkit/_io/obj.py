"""OBJ. Vertices keep their order, and none is dropped."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from pointkit._io.columns import RGB, XYZ
from pointkit._io.numbers import Lines, parse_lines, pieces_of
from pointkit._io.stored import Polygons, Stored

_CONTINUED = re.compile(r"^[ \t]*[vf](?=[ \t\\])(?:.*\\[ \t]*\n)+", re.MULTILINE)
_VERTEX = re.compile(r"\n[ \t]*v[ \t]+(\S.*)")
_FACE = re.compile(r"\n[ \t]*f[ \t]+([^\s/].*)")


def _pieces(path: Path) -> Iterator[str]:
    for piece in pieces_of(path.open("rb")):
        if "\\" in piece:
            piece = _CONTINUED.sub(lambda lines: re.sub(r"[\\\n]", " ", lines[0]), piece)
        yield "\n" + piece


def _faces(path: Path) -> Polygons:
    """A corner is vertex/texture/normal. It counts from 1, or back from the latest vertex."""
    found, vertices = [], 0
    for piece in _pieces(path):
        corners, sizes = parse_lines(re.sub(r"/\S*", "", "\n".join(_FACE.findall(piece))))
        places = [line.start() for line in _VERTEX.finditer(piece)]
        if (corners < 0).any():
            before = np.searchsorted(places, [line.start() for line in _FACE.finditer(piece)])
            corners = np.where(corners < 0, corners + 1 + vertices + before.repeat(sizes), corners)
        found.append(Lines(corners - 1, sizes))
        vertices += len(places)
    corners, sizes = Lines.joined(found)
    return Polygons(sizes, corners)


def read_obj(path: Path) -> Stored:
    """A vertex of six numbers ends with its colour."""
    vertices, has_faces = [], False
    for piece in _pieces(path):
        vertices.append(parse_lines("\n".join(_VERTEX.findall(piece))))
        has_faces = has_faces or bool(_FACE.search(piece))
    lines = Lines.joined(vertices)
    if len(lines.widths) == 0:
        raise ValueError("not an OBJ file with vertices")
    for short in np.flatnonzero(lines.widths < 3)[:1]:
        raise ValueError(f"its vertex {short + 1:,} lacks a coordinate")
    starts, has_colour = lines.starts(), lines.widths == 6
    columns = [(name, lines.numbers[starts + at]) for at, name in enumerate(XYZ)]
    for at, name in enumerate(RGB if has_colour.any() else (), 3):
        columns.append(
            (name, np.where(has_colour, lines.numbers.take(starts + at, mode="clip"), np.nan))
        )
    return Stored.named(columns, partial(_faces, path) if has_faces else None)
