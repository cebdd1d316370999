"""Writes LAS and LAZ."""

from pathlib import Path
from typing import Any

import numpy as np

from pointkit._calls.types import Array
from pointkit._extras import need
from pointkit._io.columns import MOST_ROUNDING, RGB, XYZ, check_fits_float64, plain, squeezed
from pointkit._io.stored import Survey
from pointkit._settings import get_num_threads

_FINEST_SCALE = 1e-9
_BYTE_TO_16_BITS = 256


def _fits(column: Array, info: Any) -> bool:
    whole = np.clip(np.round(column.astype(float)), info.min, info.max)
    return info.name == "gps_time" or np.array_equal(column, whole)


def _by_standard_names(fields: dict[str, Array], standard: dict[str, Any]) -> dict[str, Array]:
    """`Red` or `scalar_Intensity` goes where viewers look for it, if it fits there."""
    spellings = {squeezed(name): name for name in standard if name not in "XYZ"}
    names = [spellings.get(squeezed(name), name) for name in fields]
    renamed = {}
    for (name, column), usual in zip(fields.items(), names, strict=True):
        is_meant = names.count(usual) == 1 and (usual not in RGB or set(RGB) <= set(names))
        is_standard = is_meant and usual in standard and _fits(column, standard[usual])
        renamed[usual if is_standard else name] = column
    return renamed


def _header(laspy: Any, points: Array, has_colour: bool, survey: Survey) -> Any:
    if survey.needs_old_format:
        header = laspy.LasHeader(version="1.2", point_format=3 if has_colour else 1)
    else:
        header = laspy.LasHeader(version="1.4", point_format=7 if has_colour else 6)
        header.global_encoding.wkt = True
    header.global_encoding.gps_time_type = survey.gps_time_type
    header.vlrs.extend(survey.projection)
    if len(points):
        header.offsets = np.round(points.min(0) / 2 + points.max(0) / 2)
        steps = np.abs(points - header.offsets).max(0) / 2e9  # coordinates are 32-bit integers
        header.scales = 10 ** np.ceil(np.log10(np.maximum(steps, _FINEST_SCALE)))
        _check_steps(points, header)
    return header


def _check_steps(points: Array, header: Any) -> None:
    """Points that lie on a coarser grid, as those of another LAS may, lose nothing in it."""
    for axis in np.flatnonzero(header.scales > 2 * MOST_ROUNDING):
        values, scale = points[:, axis], header.scales[axis]
        stored = np.round((values - header.offsets[axis]) / scale) * scale + header.offsets[axis]
        if (np.abs(stored - values) > MOST_ROUNDING).any():
            row = np.abs(values - np.median(values)).argmax()
            raise ValueError(
                f"the point {tuple(points[row].tolist())}, in row {row}, is so far from the others "
                f"that LAS would round each {XYZ[axis]} to {scale:g}; remove it, or write .ply"
            )


def write_las(path: Path, table: Array, survey: Survey) -> None:
    laspy = need("laspy", "io", "writing LAS")
    if path.suffix.lower() == ".laz":
        need("lazrs", "io", "writing LAZ")
    points = np.stack([table[axis] for axis in XYZ], axis=1, dtype=np.float64)
    if not np.isfinite(points).all():
        raise ValueError("LAS cannot hold points that are not finite")
    fields = {name: table[name] for name in table.dtype.names[3:]}
    header = _header(laspy, points, any(plain(name) in RGB for name in fields), survey)
    standard = {info.name: info for info in header.point_format.dimensions}
    fields = _by_standard_names(fields, standard)
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams(n, column.dtype)
            for n, column in fields.items()
            if n not in standard
        ]
    )
    # Returns count from 1, and up to their number.
    returns = fields.setdefault("return_number", np.ones(len(points), np.uint8))
    fields.setdefault("number_of_returns", np.maximum(returns, 1))
    data = laspy.LasData(header)
    data.x, data.y, data.z = points.T
    for name, column in fields.items():
        if (info := standard.get(name)) and name != "gps_time":
            if not _fits(column, info):
                raise ValueError(
                    f"LAS keeps {name} as whole numbers from {info.min} to {info.max}; scale it, "
                    "or give it another name"
                )
            scale = _BYTE_TO_16_BITS if name in RGB and column.dtype == np.uint8 else 1
            column = column.astype(np.int32) * scale
        elif info:
            check_fits_float64(name, column)
        data[name] = column
    # The threads of lazrs do not survive a fork.
    data.write(path, laz_backend=laspy.LazBackend.Lazrs if get_num_threads() == 1 else None)
