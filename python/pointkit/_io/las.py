"""LAS and LAZ through laspy, which believes every count in a header."""

import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pointkit._calls.types import Array
from pointkit._extras import need
from pointkit._io.columns import XYZ, check_fits_float64, spread
from pointkit._io.damage import check_count, parsing
from pointkit._io.laz import checked_chunks
from pointkit._io.stored import Stored, Survey
from pointkit._settings import get_num_threads

_PIECE = 1 << 25  # bytes: a header that promises too many points then allocates no more
_RECORD_HEADER = 54
_EXTENDED_HEADER = struct.Struct("<2x16sHQ32x")
_PROJECTION, _WKT, _GEOTIFF = "LASF_Projection", 2112, 34735


def _read_header(file: BinaryIO, size: int) -> Any:
    laspy = need("laspy", "io", "reading LAS")
    with parsing("LAS header"):
        signature, own_size, points_at, records = struct.unpack("<4s90xHII", file.read(104))
    if signature != b"LASF":
        raise ValueError("not a LAS file, which starts with LASF")
    if not own_size + records * _RECORD_HEADER <= points_at <= size:
        raise ValueError(
            f"its header promises {records:,} records, and points from byte {points_at:,}, which "
            f"do not fit its {size:,} bytes"
        )
    file.seek(0)
    with parsing("LAS header"):
        header = laspy.LasHeader.read_from(file)
    if not (np.isfinite([header.scales, header.offsets]).all() and header.scales.all()):
        raise ValueError("its header has a scale of 0, or a scale or offset that is not finite")
    return header


def _check_room(header: Any, size: int) -> None:
    after = header.start_of_waveform_data_packet_record, header.start_of_first_evlr
    start, promised = header.offset_to_point_data, header.point_count
    end = min(place for place in (size, *after) if place >= start)
    room, rest = divmod(end - start, header.point_format.size)
    # A writer that stops early leaves the count too low. Other spare bytes are padding.
    check_count(min(room, promised) if rest and promised else room, promised)


def _check_box(header: Any, points: Any) -> None:
    """LAZ has no checksum. After a flipped bit, the points of a chunk stray far from the rest."""
    for axis, low, high in zip(XYZ, header.mins, header.maxs, strict=True):
        values, extent = np.asarray(points[axis]), high - low + 1
        is_filled_in = low < high and low <= values[0] <= high
        if is_filled_in and (values.min() < low - extent or values.max() > high + extent):
            raise ValueError("its points leave the box in its header, so it is damaged")


def _pieces(path: Path, header: Any, chunks: list[int]) -> Iterator[Any]:
    laspy = need("laspy", "io", "reading LAS")
    step = _PIECE // header.point_format.size
    # In parallel, lazrs allocates whole chunks, and its threads do not survive a fork.
    is_parallel = len(chunks) > 1 and max(chunks) <= step and get_num_threads() > 1
    backend = laspy.LazBackend.LazrsParallel if is_parallel else laspy.LazBackend.Lazrs
    with laspy.open(path, read_evlrs=False, laz_backend=backend) as reader:
        for _ in range(0, header.point_count or 1, step):  # even no points have types
            with parsing("LAS file"):
                points = reader.read_points(step)
            if header.are_points_compressed and len(points):
                _check_box(header, points)
            yield points


def _survey(path: Path, header: Any) -> Survey:
    laspy = need("laspy", "io", "reading LAS")
    records = [each for each in header.vlrs if each.user_id in (_PROJECTION, "liblas")]
    at, size = header.start_of_first_evlr, path.stat().st_size
    with path.open("rb") as file, parsing("list of extended records"):
        for _ in range(header.number_of_evlrs):
            file.seek(min(at, size))
            user, number, length = _EXTENDED_HEADER.unpack(file.read(_EXTENDED_HEADER.size))
            if user.split(b"\0")[0] == _PROJECTION.encode():
                records.append(laspy.VLR(_PROJECTION, number, "", file.read(min(length, size))))
            at += _EXTENDED_HEADER.size + length
    numbers = {each.record_id for each in records if each.user_id == _PROJECTION}
    is_old = header.point_format.id < 6
    is_wkt = _WKT in numbers and (header.global_encoding.wkt or not is_old)
    return Survey(
        [each for each in records if not is_wkt or each.record_id < _GEOTIFF],
        is_old and _GEOTIFF in numbers and not is_wkt,
        header.global_encoding.gps_time_type,
    )


def _no_data(header: Any) -> dict[str, Array]:
    """For each extra field that has one, the stored number that marks a missing value."""
    with parsing("list of extra fields"), np.errstate(all="ignore"):
        described = [
            each for r in header.vlrs.get("ExtraBytesVlr") for each in r.extra_bytes_structs
        ]
        # Type 0 is undocumented bytes, whose number stands where the others have their flags.
        return {
            e.format_name(): e.no_data for e in described if e.data_type and e.no_data is not None
        }


def read_las(path: Path) -> Stored:
    size, chunks = path.stat().st_size, []
    with path.open("rb") as file:
        header = _read_header(file, size)
        if header.are_points_compressed:
            chunks = checked_chunks(file, size, header)
        else:
            _check_room(header, size)
    # X, Y and Z are the stored integers.
    fields = [(axis, 1) for axis in XYZ]
    fields += [(each.name, each.num_elements) for each in header.point_format.dimensions][3:]
    names = [name for field, width in fields for name, _ in spread(field, np.empty((0, width)))]
    parts = [(field, n) for field, width in fields for n in range(width)]
    widths, no_data = dict(fields), _no_data(header)

    def column(points: Any, at: int) -> Array:
        field, part = parts[at]
        values = np.asarray(points[field])
        values = values[:, part] if values.ndim > 1 else values
        if field not in no_data:
            return values.copy()
        # The mark is compared with the stored number, before its scale and offset.
        is_missing = (
            points.array[field].reshape(len(values), widths[field])[:, part] == no_data[field][part]
        )
        if not is_missing.any():
            return values.copy()
        check_fits_float64(field, values[~is_missing])
        return np.where(is_missing, np.nan, values)

    def columns(points: Any, chosen: list[int]) -> list[Array]:
        """The specification calls a withheld point deleted. Version 1.0 has no such flag."""
        is_kept = header.version.minor == 0 or names.index("withheld") in chosen
        if not is_kept and (withheld := np.asarray(points["withheld"], bool)).any():
            return [column(points, at)[~withheld] for at in chosen]
        return [column(points, at) for at in chosen]

    def load(chosen: list[int]) -> list[Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            pieces = [columns(points, chosen) for points in _pieces(path, header, chunks)]
        return [np.concatenate(each) for each in zip(*pieces, strict=True)]

    return Stored(names, load, survey=partial(_survey, path, header))
