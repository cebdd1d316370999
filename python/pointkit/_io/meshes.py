"""OBJ, OFF and STL. Vertices keep their order, and none is dropped."""

import re
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from pointkit._calls.description import Array
from pointkit._io.damage import check_count, count_of
from pointkit._io.numbers import numbers_in, respelled, without_comments
from pointkit._io.stored import Polygons, Stored
from pointkit._ops.voxels.unique import unique

# A backslash continues a line.
_OBJ_LINE = re.compile(r"^[ \t]*([vf])(?=[ \t\\])((?:.*\\[ \t]*\n)*.*)", re.MULTILINE)
_OFF_KEYWORD = re.compile(r"\s*(?:ST)?C?N?OFF", re.IGNORECASE)  # ModelNet's counts touch it
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_STL_HEADER = 84


def _text_of(path: Path) -> str:
    return without_comments(path.read_text("utf-8-sig", "replace"))


def _coordinates(lines: list[str]) -> Array:
    """A weight, a normal or a colour may follow them."""
    triples = [" ".join(line.split(None, 3)[:3]) for line in lines]
    numbers = numbers_in(" ".join(triples))
    if len(numbers) != 3 * len(lines):
        short = next(triple for triple in triples if triple.count(" ") != 2)
        raise ValueError(f"a vertex needs three coordinates, but one has {short!r:.200}")
    return numbers.reshape(-1, 3)


def _polygons(faces: list[list[str]]) -> Polygons:
    corners = numbers_in(" ".join(chain.from_iterable(faces)))
    return Polygons(np.array([len(face) for face in faces], np.int64), corners)


def _obj_faces(lines: list[tuple[str, str]]) -> Polygons:
    """A corner is vertex/texture/normal. It counts from 1, or back from the latest vertex."""
    is_vertex = np.array([kind == "v" for kind, _ in lines])
    text = "\n".join(line for kind, line in lines if kind == "f")
    sizes, corners = _polygons([face.split() for face in re.sub(r"/\S*", "", text).split("\n")])
    before = is_vertex.cumsum()[~is_vertex].repeat(sizes)
    return Polygons(sizes, np.where(corners < 0, corners + before, corners - 1))


def read_obj(path: Path) -> Stored:
    found = _OBJ_LINE.findall(_text_of(path))
    lines = [(kind, line.replace("\\", " ").replace("\n", " ")) for kind, line in found]
    vertices = [line for kind, line in lines if kind == "v"]
    if not vertices:
        raise ValueError("not an OBJ file with vertices")
    faces = partial(_obj_faces, lines) if len(lines) > len(vertices) else None
    return Stored.unnamed(_coordinates(vertices), faces)


def _off_faces(lines: list[str]) -> Polygons:
    faces = []
    for size, *corners in map(str.split, lines):  # a colour may follow the corners
        if not size.isdecimal() or int(size) > len(corners):
            raise ValueError(f"a face of {size:.50} corners lists {len(corners)}")
        faces.append(corners[: int(size)])
    return _polygons(faces)


def read_off(path: Path) -> Stored:
    text = _text_of(path)
    keyword = _OFF_KEYWORD.match(text)
    lines = [line for line in text[keyword.end() if keyword else 0 :].split("\n") if line.strip()]
    counts = lines[0].split() if lines else []
    if len(counts) < 2:
        raise ValueError("not an OFF text of 3-D vertices, which starts with OFF and their number")
    vertices, faces = count_of(counts[0], "the vertices"), count_of(counts[1], "the faces")
    check_count(min(len(lines) - 1, vertices + faces), vertices + faces, "vertices and faces")
    rest = lines[1 + vertices : 1 + vertices + faces]
    return Stored.unnamed(
        _coordinates(lines[1 : 1 + vertices]), partial(_off_faces, rest) if faces else None
    )


def _stl_corners(content: bytes) -> Array:
    """A binary file may start with "solid" too, so its size decides."""
    promised = int.from_bytes(content[_STL_HEADER - 4 : _STL_HEADER], "little")
    room = (len(content) - _STL_HEADER) // _STL_TRIANGLE.itemsize
    if room == promised:
        return np.frombuffer(content, _STL_TRIANGLE, room, _STL_HEADER)["corners"].reshape(-1, 3)
    if b"\0" in content[:_STL_HEADER]:
        check_count(max(room, 0), promised, "triangles")
    text = respelled(content.decode("utf-8-sig", "replace")).lower().replace("\r", "\n")
    vertices = re.findall(r"^[ \t]*vertex[ \t](.*)", text, re.MULTILINE)
    if len(vertices) % 3 or not re.search(r"end ?solid", text[text.rfind("endfacet") + 1 :]):
        raise ValueError("not a complete STL file, with three vertices a facet, and endsolid")
    return _coordinates(vertices)


def read_stl(path: Path) -> Stored:
    """The format repeats a vertex for each of its triangles."""
    with np.errstate(invalid="ignore"):
        corners = _stl_corners(path.read_bytes()) + 0  # without -0.0
    _, inverse, _, first = unique(corners.view(f"i{corners.itemsize}"))
    faces = Polygons(np.full(len(corners) // 3, 3), first.argsort().argsort()[inverse])
    return Stored.unnamed(corners[np.sort(first)], (lambda: faces) if len(corners) else None)
