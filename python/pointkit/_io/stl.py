"""STL, as text and binary."""

import re
from pathlib import Path

import numpy as np

from pointkit._io.damage import check_count, spare_rows
from pointkit._io.numbers import PIECE, Lines, parse_lines, pieces_of
from pointkit._io.stored import Polygons, Stored
from pointkit._ops.voxels.unique import unique

_VERTEX = re.compile(r"(?<!\S)vertex\s+((?:[-+.\d]|nan|inf)\S*\s+\S+\s+\S+)")
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_HEADER = 84
_INCOMPLETE = "not a complete STL file, with three or more vertices a facet, and endsolid"


def _without_name(text: str) -> str:
    """That of a solid may be any words."""
    return re.sub(r"solid(?:(?!facet).)*", "", text) if "solid" in text else text


def _text(path: Path) -> Polygons:
    """Its corners are coordinates."""
    found, rest = [], ""
    for piece in map(str.lower, pieces_of(path.open("rb"))):
        *facets, rest = re.split("end ?facet", rest + piece)
        lines = [
            " ".join(_VERTEX.findall(_without_name(facet))).replace("\n", " ") for facet in facets
        ]
        if not all(lines) or len(rest) > 16 * PIECE:
            raise ValueError(_INCOMPLETE)
        found.append(parse_lines("\n".join(lines)))
    numbers, widths = Lines.joined(found)
    if (
        (widths < 9).any()
        or _VERTEX.search(_without_name(rest))
        or not re.search("end ?solid", rest)
    ):
        raise ValueError(_INCOMPLETE)
    return Polygons(widths // 3, numbers.reshape(-1, 3))


def _facets(path: Path) -> Polygons:
    """A binary file may start with "solid" too, so its count and its size decide."""
    with path.open("rb") as file:
        count, size = file.read(_HEADER)[_HEADER - 4 :], _TRIANGLE.itemsize
        promised = int.from_bytes(count, "little")
        fits = path.stat().st_size == _HEADER + promised * size
        if len(count) < 4 or not (fits or b"\0" in count):
            return _text(path)
        body = file.read()
    held = min(len(body) // size, promised) + spare_rows(body[promised * size :], size)
    check_count(held, promised, "triangles")
    corners = np.frombuffer(body, _TRIANGLE, promised)["corners"].reshape(-1, 3)
    return Polygons(np.full(promised, 3), corners)


def read_stl(path: Path) -> Stored:
    """The format repeats a vertex for each of its facets."""
    sizes, corners = _facets(path)
    with np.errstate(invalid="ignore"):
        corners = corners + 0  # without -0.0
    _, inverse, _, first = unique(corners.view(f"i{corners.itemsize}"))
    faces = Polygons(sizes, first.argsort().argsort()[inverse])
    return Stored.mesh(corners[np.sort(first)], (lambda: faces) if len(corners) else None)
