"""The formats that a library reads, with the checks that the library leaves out."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pointkit._extras import need
from pointkit._io.columns import (
    Cloud,
    as_declared,
    check_not_transposed,
    pick,
    places,
    side_by_side,
)
from pointkit._io.damage import check_count, parsing

_LONGEST_PCD_HEADER = 65_536
_LAS_CHUNK = 1_000_000  # points: a header that promises too many then allocates no more


def read_bin(path: Path, wanted: Sequence[str], given_columns: int | None) -> Cloud:
    columns = given_columns or (5 if path.name.lower().endswith(".pcd.bin") else 4)
    advice = "give its number of columns with --bin-columns, or bin_columns in Python"
    size = path.stat().st_size
    if size % (4 * columns):
        raise ValueError(
            f"{size} bytes are not whole rows of {columns} float32 values; if the file is "
            f"complete, {advice}"
        )
    rows = np.fromfile(path, "<f4").reshape(-1, columns)
    # The file has no header, and its size can fit the wrong number of columns.
    if given_columns is None and columns == 4 and ((rows[:, 3] < 0) | (rows[:, 3] > 1)).any():
        raise ValueError(f"the fourth column is not KITTI's intensity of 0 to 1; {advice}")
    return Cloud(pick(rows, wanted))


def read_npy(path: Path, wanted: Sequence[str]) -> Cloud:
    with parsing(".npy file of numbers"):
        # Mapped, so a header that promises more than the file holds allocates nothing.
        rows = np.lib.format.open_memmap(path, mode="r")
    is_table = rows.ndim == 1 if rows.dtype.names else rows.ndim == 2 and rows.shape[1] >= 3
    if not is_table:
        raise ValueError(f"expected shape (N, 3 or more), but found shape {rows.shape}")
    if rows.ndim == 2:
        check_not_transposed(*rows.shape)
    return Cloud(pick(rows, wanted))


def read_off(path: Path, wanted: Sequence[str]) -> Cloud:
    load = need("trimesh.exchange.off", "io", "reading OFF").load_off
    with path.open(encoding="utf-8-sig", errors="replace") as file, parsing("OFF file"):
        mesh = load(file)
    return Cloud(pick(mesh["vertices"], wanted), len(mesh["faces"]) > 0)


def read_obj(path: Path, wanted: Sequence[str]) -> Cloud:
    # trimesh repeats vertices for each material and drops unused ones, so NumPy reads their lines.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line for line in map(str.lstrip, file) if line[:2] in ("v ", "v\t", "f ", "f\t")]
    vertices = [line for line in lines if line[0] == "v"]
    if not vertices:
        raise ValueError("not an OBJ file with vertices")
    with parsing("OBJ file"):
        points = np.loadtxt(vertices, usecols=(1, 2, 3), ndmin=2)
    return Cloud(pick(points, wanted), len(lines) > len(vertices))


def read_pcd(path: Path, wanted: Sequence[str]) -> Cloud:
    library = need("pypcd4", "io", "reading PCD")
    content = path.read_bytes()  # in memory, a read is never larger than the file
    if text := re.search(rb"\nDATA\s+ascii\s", content[:_LONGEST_PCD_HEADER]):
        # pypcd4 takes only single spaces, and rounds to the declared type.
        with parsing("PCD file"):
            header = library.MetaData.parse_header(content[: text.end()].decode().splitlines())
            dtype = header.build_dtype()
            rows = np.empty((0, len(dtype)))
            if content[text.end() :].strip():
                rows = np.loadtxt(io.BytesIO(content[text.end() :]), ndmin=2)
            columns = dict(zip(dtype.names, rows.T, strict=True))
        check_count(len(rows), header.points)
        return Cloud(pick(as_declared(columns, {name: dtype[name] for name in columns}), wanted))
    with parsing("PCD file"):
        cloud = library.PointCloud.from_fileobj(io.BytesIO(content))
    check_count(len(cloud.pc_data), cloud.metadata.points)
    return Cloud(pick(cloud.pc_data, wanted))


def read_las(path: Path, wanted: Sequence[str]) -> Cloud:
    laspy = need("laspy", "io", "reading LAS")
    if path.suffix.lower() == ".laz":
        need("lazrs", "io", "reading LAZ")
    with parsing("LAS file"):
        reader = laspy.open(path, read_evlrs=False)
    with reader:
        header = reader.header
        if not header.are_points_compressed:
            room = (
                max(path.stat().st_size - header.offset_to_point_data, 0)
                // header.point_format.size
            )
            # A writer that stops early leaves the count at 0.
            is_unfinished = header.point_count == header.number_of_evlrs == 0
            check_count(
                room if is_unfinished else min(room, header.point_count), header.point_count
            )
        # X, Y and Z are the stored integers.
        names = [
            name.lower() if name in "XYZ" else name for name in header.point_format.dimension_names
        ]
        chosen = [names[at] for at in places(names, wanted)]
        with parsing("LAS file"):
            chunks = [
                side_by_side([np.asarray(chunk[name]) for name in chosen])
                for chunk in reader.chunk_iterator(_LAS_CHUNK)
            ]
    return Cloud(np.concatenate([np.empty((0, len(wanted))), *chunks]))
