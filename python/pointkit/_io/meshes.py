"""OBJ, OFF and STL. Vertices keep their order, and none is dropped."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from pointkit._calls.description import Array
from pointkit._io.damage import check_count, count_of, spare_rows
from pointkit._io.numbers import Lines, parse_lines, pieces_of
from pointkit._io.stored import Polygons, Stored, places_of_runs
from pointkit._ops.voxels.unique import unique

_OBJ_CONTINUED = re.compile(r"^[ \t]*[vf](?=[ \t\\])(?:.*\\[ \t]*\n)+", re.MULTILINE)
_OBJ_VERTEX = re.compile(r"\n[ \t]*v[ \t]+(\S.*)")
_OBJ_FACE = re.compile(r"\n[ \t]*f[ \t]+([^\s/].*)")
_OFF_KEYWORD = re.compile(r"^\s*(?:ST)?[CN]{0,2}OFF", re.IGNORECASE)  # ModelNet's counts touch it
_STL_VERTEX = re.compile(r"\svertex[ \t]+((?:[-+.\d]|nan|inf)\S*(?:[ \t]+\S+){0,2})")
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_STL_HEADER = 84
_ALL = slice(None)


def _coordinates(lines: Lines, rows: slice = _ALL) -> Array:
    """A weight, a normal or a colour may follow them."""
    for short in np.flatnonzero(lines.widths[rows] < 3)[:1]:
        raise ValueError(f"its vertex {short + 1:,} lacks a coordinate")
    return lines.numbers[lines.starts()[rows, None] + np.arange(3)]


def _obj_pieces(path: Path) -> Iterator[str]:
    for piece in pieces_of(path.open("rb")):
        if "\\" in piece:
            piece = _OBJ_CONTINUED.sub(lambda lines: re.sub(r"[\\\n]", " ", lines[0]), piece)
        yield "\n" + piece


def _obj_faces(path: Path) -> Polygons:
    """A corner is vertex/texture/normal. It counts from 1, or back from the latest vertex."""
    found, vertices = [], 0
    for piece in _obj_pieces(path):
        text = re.sub(r"/\S*", "", "\n".join(_OBJ_FACE.findall(piece)))
        corners, sizes = parse_lines(text.split("\n"))
        places = [line.start() for line in _OBJ_VERTEX.finditer(piece)]
        if (corners < 0).any():
            before = np.searchsorted(places, [line.start() for line in _OBJ_FACE.finditer(piece)])
            corners = np.where(corners < 0, corners + 1 + vertices + before.repeat(sizes), corners)
        found.append(Lines(corners - 1, sizes))
        vertices += len(places)
    corners, sizes = Lines.joined(found)
    return Polygons(sizes, corners)


def read_obj(path: Path) -> Stored:
    vertices, has_faces = [], False
    for piece in _obj_pieces(path):
        vertices.append(parse_lines(_OBJ_VERTEX.findall(piece)))
        has_faces = has_faces or bool(_OBJ_FACE.search(piece))
    if len(points := _coordinates(Lines.joined(vertices))) == 0:
        raise ValueError("not an OBJ file with vertices")
    return Stored.unnamed(points, partial(_obj_faces, path) if has_faces else None)


def _off_faces(lines: Lines, rows: slice) -> Polygons:
    """Each starts with its number of corners, and may end with a colour."""
    starts = lines.starts()[rows]
    sizes = lines.numbers[starts]
    for short in np.flatnonzero(~((sizes >= 0) & (sizes < lines.widths[rows])))[:1]:
        raise ValueError(f"its face {short + 1:,} does not list its {sizes[short]:g} corners")
    sizes = sizes.astype(np.int64)
    return Polygons(sizes, lines.numbers[places_of_runs(starts + 1, sizes)])


def read_off(path: Path) -> Stored:
    pieces = (_OFF_KEYWORD.sub("", piece, 1) for piece in pieces_of(path.open("rb")))
    lines = Lines.joined(parse_lines(piece.split("\n")) for piece in pieces)
    if len(lines.widths) == 0 or lines.widths[0] < 2:
        raise ValueError("not an OFF file, which starts with OFF and its counts")
    counts = [*lines.numbers[: min(lines.widths[0], 3)], 0][:3]
    vertices, faces, edges = (count_of(f"{count:.15g}", "its rows") for count in counts)
    if not 0 <= len(lines.widths) - 1 - vertices - faces <= edges:
        check_count(len(lines.widths) - 1, vertices + faces, "vertices and faces")
    rows = slice(1 + vertices, 1 + vertices + faces)
    return Stored.unnamed(
        _coordinates(lines, slice(1, rows.start)),
        partial(_off_faces, lines, rows) if faces else None,
    )


def _stl_text(path: Path) -> Array:
    found, last = [], ""
    for piece in map(str.lower, pieces_of(path.open("rb"))):
        found.append(parse_lines(_STL_VERTEX.findall("\n" + piece)))
        last = (last + piece)[-(1 << 16) :]
    corners = _coordinates(Lines.joined(found))
    if len(corners) % 3 or not re.search(r"end ?solid", last[last.rfind("endfacet") + 1 :]):
        raise ValueError("not a complete STL file, with three vertices a facet, and endsolid")
    return corners


def _stl_corners(path: Path) -> Array:
    """A binary file may start with "solid" too, so its count and its size decide."""
    with path.open("rb") as file:
        count, size = file.read(_STL_HEADER)[_STL_HEADER - 4 :], _STL_TRIANGLE.itemsize
        promised = int.from_bytes(count, "little")
        fits = path.stat().st_size == _STL_HEADER + promised * size
        if len(count) < 4 or not (fits or b"\0" in count):
            return _stl_text(path)
        body = file.read()
    held = min(len(body) // size, promised) + spare_rows(body[promised * size :], size)
    check_count(held, promised, "triangles")
    return np.frombuffer(body, _STL_TRIANGLE, promised)["corners"].reshape(-1, 3)


def read_stl(path: Path) -> Stored:
    """The format repeats a vertex for each of its triangles."""
    with np.errstate(invalid="ignore"):
        corners = _stl_corners(path) + 0  # without -0.0
    _, inverse, _, first = unique(corners.view(f"i{corners.itemsize}"))
    faces = Polygons(np.full(len(corners) // 3, 3), first.argsort().argsort()[inverse])
    return Stored.unnamed(corners[np.sort(first)], (lambda: faces) if len(corners) else None)
