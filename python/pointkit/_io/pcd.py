"""PCD, as the Point Cloud Library reads and writes it."""

import re
import struct
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.types import Array
from pointkit._extras import need
from pointkit._io.columns import check_width, spread
from pointkit._io.damage import check_count, count_of, parsing, spare_rows
from pointkit._io.numbers import as_declared, as_text, printed_lines
from pointkit._io.stored import Stored

_TYPES = {"F2", "F4", "F8", "B1", *(f"{kind}{size}" for kind in "IU" for size in (1, 2, 4, 8))}
_LAST_LINE = re.compile(rb"^[ \t]*DATA[ \t]+(\S+)[^\n]*\n?", re.IGNORECASE | re.MULTILINE)
_PADDING = "_"
_BEST_LZF_RATIO = 88  # three bytes repeat at most 264


class _Field(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    values: int  # for each point

    @property
    def size(self) -> int:
        return self.values * self.dtype.itemsize


def _parse_header(text: str) -> tuple[list[_Field], int]:
    """Early versions leave out all but the names and the number of points."""
    lines = {words[0].upper(): words[1:] for words in map(str.split, text.split("\n")) if words}
    if not (names := lines.get("FIELDS") or lines.get("COLUMNS")):
        raise ValueError("its header has no FIELDS")
    described = []
    for key, usual in (("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1")):
        described.append(lines.get(key, [usual] * len(names)))
        if len(described[-1]) != len(names):
            raise ValueError(f"it has {len(names)} FIELDS, but {key} has {len(described[-1])}")
    fields = []
    for name, kind, size, values in zip(names, *described, strict=True):
        if (code := kind[0].upper() + size) not in _TYPES:
            raise ValueError(f"its field {name!r:.50} has the unknown type {code!r:.50}")
        dtype = np.dtype("<" + code.replace("B", "U").lower())
        fields.append(_Field(name, dtype, count_of(values, "COUNT")))
    check_width(sum(field.values for field in fields))
    if not any(field.values for field in fields):
        raise ValueError("every COUNT is 0")

    def number(key: str, usual: str = "") -> int:
        return count_of("".join(lines.get(key, [usual])[:1]), key)

    return fields, number("POINTS") if "POINTS" in lines else number("WIDTH") * number(
        "HEIGHT", "1"
    )


def _cut(rows: Array, widths: list[int]) -> list[Array]:
    return np.split(rows, list(accumulate(widths))[:-1], axis=1)


def _text(body: bytes, fields: list[_Field], points: int) -> list[Array]:
    (numbers, found), widths = printed_lines(body), [field.values for field in fields]
    check_count(len(found), points)
    for row in np.flatnonzero(found != sum(widths))[:1]:
        check_count(found[row], sum(widths), f"numbers for point {row + 1:,}")
    return _cut(numbers.reshape(points, sum(widths)), widths)


def _binary(body: bytes, fields: list[_Field], points: int) -> list[Array]:
    row = sum(field.size for field in fields)
    check_count(min(len(body) // row, points) + spare_rows(body[points * row :], row), points)
    rows = np.frombuffer(body, np.uint8, points * row).reshape(points, row)
    parts = _cut(rows, [field.size for field in fields])
    return [part.view(field.dtype) for part, field in zip(parts, fields, strict=True)]


def _compressed(body: bytes, fields: list[_Field], points: int) -> list[Array]:
    """It holds one field after the other."""
    packed, size = struct.unpack("<II", body[:8].ljust(8, b"\0"))
    if size != points * sum(field.size for field in fields):  # PCL leaves the padding out
        fields = [f._replace(values=0) if f.name == _PADDING else f for f in fields]
    check_count(size, points * sum(f.size for f in fields), f"bytes, for {points:,} points")
    if size > packed * _BEST_LZF_RATIO or len(body[8:]) < packed:
        raise ValueError("its compressed points are cut off")
    plain = b""
    if size:
        lzf = need("lzf", "io", "reading compressed PCD")
        with parsing("PCD file"):
            plain = lzf.decompress(body[8 : 8 + packed], size) or b""
        check_count(len(plain), size, "bytes")
    starts = accumulate((points * field.size for field in fields), initial=0)
    return [
        np.frombuffer(plain, field.dtype, points * field.values, at).reshape(points, field.values)
        for field, at in zip(fields, starts, strict=False)
    ]


_ENCODINGS = {"ascii": _text, "binary": _binary, "binary_compressed": _compressed}


def read_pcd(path: Path) -> Stored:
    content = path.read_bytes()
    if not (last := _LAST_LINE.search(content)):
        raise ValueError("not a complete PCD file, whose header ends with a line DATA")
    fields, points = _parse_header(as_text(content[: last.start()]).read())
    if (encoding := as_text(last[1]).read().lower()) not in _ENCODINGS:
        raise ValueError(f"its DATA must be {' or '.join(_ENCODINGS)}, but is {encoding!r:.50}")
    blocks = _ENCODINGS[encoding](content[last.end() :], fields, points)
    columns = [
        (name, column, field.dtype)
        for field, block in zip(fields, blocks, strict=True)
        if field.name != _PADDING
        for name, column in spread(field.name, block)
    ]
    return Stored.named(as_declared(columns) if encoding == "ascii" else [c[:2] for c in columns])
