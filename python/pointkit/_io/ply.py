"""trimesh reads the header, and NumPy the vertices.

trimesh's own loader refuses binary faces that differ in their corners, and misses cut-off text.
"""

import io
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pointkit._calls.description import Array
from pointkit._extras import need
from pointkit._io.columns import Cloud, as_declared, pick
from pointkit._io.damage import check_count, parsing

_LIST = ", ($LIST,)"  # trimesh puts this between the types of a list's length and of its items


def _sizes(element: Any) -> list[list[int]]:
    """The bytes of each property, or of a list's length and then of one item."""
    return [
        [np.dtype(t).itemsize for t in kind.split(_LIST)] for kind in element["properties"].values()
    ]


def _end_of(element: Any, body: bytes, at: int) -> int:
    sizes = _sizes(element)
    if all(len(size) == 1 for size in sizes):
        return at + int(element["length"]) * sum(size for (size,) in sizes)
    is_big = next(iter(element["properties"].values())).startswith(">")
    for _ in range(min(element["length"], len(body))):
        for size, *item in sizes:
            length = int.from_bytes(body[at : at + size], "big" if is_big else "little")
            at += size + length * sum(item)
    return at


def _binary_vertices(file: BinaryIO, before: list[Any], vertex: Any, after: list[Any]) -> Array:
    body, start = file.read(), 0
    for element in before:
        start = _end_of(element, body, start)
    dtype = np.dtype(list(vertex["properties"].items()))
    room = max(len(body) - start, 0)
    if not after or room < vertex["length"] * dtype.itemsize:
        check_count(room // dtype.itemsize, vertex["length"], "vertices")
    least = vertex["length"] * dtype.itemsize
    for element in after:  # not walked, which would take seconds: a face has three corners or more
        for name, (size, *item) in zip(element["properties"], _sizes(element), strict=True):
            least += element["length"] * (size + 3 * sum(item) * name.startswith("vertex_ind"))
    if room < least:
        raise ValueError("it ends before the last of the faces that its header promises")
    return np.frombuffer(body, dtype, vertex["length"], start)


def _text_vertices(
    file: BinaryIO, before: list[Any], vertex: Any, after: list[Any]
) -> dict[str, Array]:
    kinds, skipped = vertex["properties"], sum(element["length"] for element in before)
    with io.TextIOWrapper(file, errors="replace") as text, parsing("PLY file"):
        lines = filter(str.strip, text)
        rows = np.empty((0, len(kinds)))
        if listed := list(islice(lines, skipped, skipped + vertex["length"])):
            rows = np.loadtxt(listed, ndmin=2)
        table = dict(zip(kinds, rows.T, strict=True))
        left = sum(1 for _ in lines)
    check_count(len(rows) + (0 if after else left), vertex["length"], "vertices")
    check_count(left, sum(element["length"] for element in after), "faces")
    return as_declared(table, kinds)


def read_ply(path: Path, wanted: Sequence[str]) -> Cloud:
    library = need("trimesh.exchange.ply", "io", "reading PLY")
    with path.open("rb") as file:
        with parsing("PLY header with vertices"):
            elements, is_text, _ = library._parse_header(file)
            vertex, place = elements["vertex"], list(elements).index("vertex")
        if not vertex["properties"] or any(_LIST in kind for kind in vertex["properties"].values()):
            raise ValueError("its vertices must have properties, and none that is a list")
        if any(element["length"] < 0 for element in elements.values()):
            raise ValueError("its header has a negative count")
        in_order = list(elements.values())
        after = [
            element
            for element in in_order[place + 1 :]
            if element["length"] and element["properties"]
        ]
        table = (_text_vertices if is_text else _binary_vertices)(
            file, in_order[:place], vertex, after
        )
    return Cloud(pick(table, wanted), elements.get("face", {}).get("length", 0) > 0)
