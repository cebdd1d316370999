"""Checks the sizes in a LAZ file. lazrs allocates what they say, and aborts if it cannot."""

import struct
from typing import Any, BinaryIO

from pointkit._extras import need
from pointkit._io.damage import check_count, parsing

_UNCHUNKED, _LAYERED = 1, 3  # compressors
_ITEMS_AT = 34
# By the type of an item: its bytes and its layers. Extra bytes are any number, and a layer each.
_ITEMS = {
    6: (20, 0),
    7: (8, 0),
    8: (6, 0),
    9: (29, 0),
    10: (30, 9),
    11: (6, 1),
    12: (8, 2),
    13: (29, 1),
}


def _at(file: BinaryIO, place: int, layout: str) -> tuple[int, ...]:
    file.seek(place)
    size = struct.calcsize(layout)
    return struct.unpack(layout, file.read(size).ljust(size, b"\xff"))


def _check_table(file: BinaryIO, start: int, size: int, point_size: int) -> int:
    """Gives the place of the table of chunks, which a writer adds last."""
    (place,) = _at(file, start, "<q")
    if place == -1:  # it could not go back, and left it at the end
        (place,) = _at(file, size - 8, "<q")
    if start + 8 <= place <= size - 8:
        version, chunks = _at(file, place, "<II")
        if version == 0 and chunks <= (place - start) // point_size + 1:
            return place
    raise ValueError("its table of chunks is missing: it is unfinished, cut off or damaged")


def checked_chunks(file: BinaryIO, size: int, header: Any) -> list[int]:
    """The points that each chunk has room for."""
    lazrs = need("lazrs", "io", "reading LAZ")
    start, point_size = header.offset_to_point_data, header.point_format.size
    with parsing("description of the compression"):
        record = header.vlrs.get("LasZipVlr")[0].record_data
        description = lazrs.LazVlr(record)
        compressor, count = struct.unpack_from("<H30xH", record)
        items = [struct.unpack_from("<HH", record, _ITEMS_AT + 6 * n) for n in range(count)]
    known = [(length, *_ITEMS.get(kind, (length, length))) for kind, length in items]
    if description.item_size() != point_size or any(given != usual for given, usual, _ in known):
        raise ValueError("its compression does not fit its point format")
    if compressor == _UNCHUNKED or (header.point_count == 0 and size == start):
        if header.point_count == 0 and size - start > point_size:
            raise ValueError("its header promises no points, but it holds some: it is unfinished")
        return []

    end = _check_table(file, start, size, point_size)
    file.seek(start)
    with parsing("table of chunks"):
        table = lazrs.read_chunk_table(file, description)
    check_count(end - start - 8, sum(length for _, length in table), "compressed bytes")
    at, room, exact = start + 8, [], []
    for points, length in table:
        if length >= point_size:
            room.append(points)
            if compressor == _LAYERED:
                layers = sum(layers for *_, layers in known)
                held, *lengths = _at(file, at + point_size, f"<{1 + layers}I")
                check_count(length - point_size - 4 - 4 * layers, sum(lengths), "bytes in a chunk")
                exact.append(held)
        at += length
    if exact or description.uses_variable_size_chunks():
        check_count(sum(exact or room), header.point_count)
    if not sum(room[:-1]) + bool(room) <= header.point_count <= sum(room):
        raise ValueError(f"its {len(room):,} chunks do not fit its {header.point_count:,} points")
    return room
