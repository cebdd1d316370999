"""The body of a PLY file. Text is turned into numbers first, and then read as binary is."""

from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from struct import Struct
from typing import Any

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.columns import check_width, spread
from pointkit._io.damage import check_count, spare_rows
from pointkit._io.numbers import PRINTED, as_declared, printed_lines
from pointkit._io.ply_header import Element, Header, Property, read_header
from pointkit._io.stored import Polygons, Stored, places_of_runs


def _struct_code(dtype: np.dtype[Any]) -> str:
    if dtype == PRINTED:
        return f"d{dtype.itemsize - 8}x"
    return {"l": "q", "L": "Q"}.get(dtype.char, dtype.char)  # a long has 32 bits there


class _Body:
    """A property's *places* are the offsets of its values or lists, as a slice or an array."""

    def __init__(self, content: memoryview, header: Header) -> None:
        self.byte_order, self.content = header.byte_order, content
        self.is_text = not header.byte_order
        self.row_ends: Array = None
        if self.is_text:
            numbers, widths = printed_lines(bytes(content))
            self.content = numbers.view(np.uint8).data
            # A row may be wrapped. But MeshLab can end a face's line with values that it has not
            # declared, so where each row has a line, the lines decide.
            if len(widths) == sum(each.rows for each in header.elements if each.properties):
                self.row_ends = widths.cumsum() * numbers.itemsize
            elif len(header.elements) == 1 and len(widths):
                count = len(properties := header.elements[0].properties)
                if (
                    count
                    and not any(p.length_kind for p in properties)
                    and widths[0] > count
                    and widths[0] % count
                ):
                    check_count(widths[0], count, "values in a row")

    def type_of(self, kind: str) -> np.dtype[Any]:
        return PRINTED if self.is_text else np.dtype(self.byte_order + kind)

    def plain(self, values: Array) -> Array:
        return values["value"] if self.is_text else values

    def values(self, kind: str, places: Any) -> Array:
        dtype = self.type_of(kind)
        starts = max(len(self.content) - dtype.itemsize + 1, 0)
        return np.ndarray(starts, dtype, self.content, strides=(1,))[places]

    def lists(self, of: Property, places: Any) -> Polygons:
        lengths = self.plain(self.values(of.length_kind, places)).astype(np.int64)
        starts = np.r_[places] + self.type_of(of.length_kind).itemsize
        items = places_of_runs(starts, lengths, self.type_of(of.kind).itemsize)
        return Polygons(lengths, self.values(of.kind, items))

    def locate(self, element: Element, start: int) -> tuple[list[Any], int]:
        """The places of each property, and the element's end."""
        if not (element.rows and element.properties):
            return [slice(0, 0)] * len(element.properties), start
        ends = None
        if self.row_ends is not None:
            ends = self.row_ends[self.row_ends.searchsorted(start, "right") :][: element.rows]
        # Most often all rows are as long as the first, and need not be walked.
        (first,), end = self._walk(element, 1, start, ends)
        size = element.rows * (end - start)
        places = [slice(at, at + size, end - start) for at in first.tolist()]
        if start + size <= len(self.content):
            pairs = zip(element.properties, places, strict=True)
            lengths = [
                self.plain(self.values(p.length_kind, at)) for p, at in pairs if p.length_kind
            ]
            lengths += [] if ends is None else [np.diff(ends, prepend=start)]
            if all((each == each[0]).all() for each in lengths):
                return places, start + size
        table, end = self._walk(element, element.rows, start, ends)
        return list(table.T), end

    def _walk(self, element: Element, rows: int, at: int, ends: Array) -> tuple[Array, int]:
        steps = [
            (
                Struct((self.byte_order or "=") + _struct_code(self.type_of(length)))
                if length
                else None,
                self.type_of(kind).itemsize,
            )
            for _, kind, length in element.properties
        ]
        content, places = self.content, array("q")
        cut = ValueError(f"it ends before the {element.rows:,} rows of {element.name!r:.50} do")
        if at + rows * sum(length.size if length else size for length, size in steps) > len(
            content
        ):
            raise cut
        for row in range(rows):
            for length, size in steps:
                places.append(at)
                if length is None:
                    at += size
                    continue
                if at + length.size > len(content):
                    raise cut
                (items,) = length.unpack_from(content, at)
                if not 0 <= items <= len(content) or items % 1:
                    raise ValueError(f"a list of {element.name!r:.50} has the length {items}")
                at += length.size + int(items) * size
            if ends is not None:
                if at > ends[row] or (at < ends[row] and element.name == "vertex"):
                    raise ValueError(
                        f"row {row + 1:,} of {element.name!r:.50} does not have the values that "
                        "its header lists"
                    )
                at = int(ends[row])
        if at > len(content):
            raise cut
        return np.frombuffer(places, np.int64).reshape(rows, -1), at


def _columns(body: _Body, vertex: Element, places: list[Any]) -> Iterator[tuple[str, Array, str]]:
    for each, at in zip(vertex.properties, places, strict=True):
        if not each.length_kind:
            yield each.name, body.values(each.kind, at), each.kind
            continue
        lengths, items = body.lists(each, at)
        if len(items) and (lengths == lengths[0]).all():
            check_width(int(lengths[0]))
            for name, column in spread(each.name, items.reshape(len(lengths), -1)):
                yield name, column, each.kind


def _faces(body: _Body, element: Element, places: list[Any]) -> Polygons:
    pairs = zip(element.properties, places, strict=True)
    lists = [
        (p, at) for p, at in pairs if p.length_kind and p.name.lower().startswith("vertex_ind")
    ]
    if not lists:
        raise ValueError("its faces have no list vertex_indices")
    sizes, corners = body.lists(*lists[0])
    found = Polygons(sizes, body.plain(corners))
    if element.name == "face":
        return found
    # Any three corners in a row are a triangle, and -1 starts another strip.
    strips = np.insert(found.corners.astype(np.float64), found.sizes.cumsum(), -1)
    triangles = np.stack([strips[:-2], strips[1:-1], strips[2:]], axis=1)
    order = np.arange(len(strips))
    is_reversed = (order - np.maximum.accumulate(np.where(strips == -1, order + 1, 0)))[
        :-2
    ] % 2 == 1
    triangles[is_reversed] = triangles[is_reversed, ::-1]
    triangles = triangles[(triangles != -1).all(axis=1)]
    return Polygons(np.full(len(triangles), 3), triangles.ravel())


def read_ply(path: Path) -> Stored:
    content = path.read_bytes()
    header = read_header(content)
    if [element.name for element in header.elements].count("vertex") != 1:
        raise ValueError("its header must have one element 'vertex'")
    body = _Body(memoryview(content)[header.size :], header)
    end, columns, faces, row_size = 0, [], None, 0
    for element in header.elements:
        places, end = body.locate(element, end)
        if element.name == "vertex":
            columns = list(_columns(body, element, places))
            row_size = sum(column.itemsize for _, column, _ in columns)
        elif element.name in ("face", "tristrips") and element.rows and element.properties:
            faces = partial(_faces, body, element, places)
    rest = bytes(body.content[end:])
    if rest if body.is_text else spare_rows(rest, row_size):
        raise ValueError("it holds more than its header promises")
    return Stored.named(as_declared(columns) if body.is_text else [c[:2] for c in columns], faces)
