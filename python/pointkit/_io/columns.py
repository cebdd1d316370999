"""From the columns of a file to those that were asked for."""

from collections.abc import Sequence

import numpy as np

from pointkit._calls.types import Array

XYZ = ("x", "y", "z")
NORMAL = ("nx", "ny", "nz")
RGB = ("red", "green", "blue")
MOST_COLUMNS = 65_536
MOST_ROUNDING = 5e-4  # in writing: what steps of a millimetre do to metres
LARGEST_EXACT = 2.0**53  # float64 holds every integer up to this

_SYNONYMS = {
    **dict.fromkeys(("easting", "east", "e"), "x"),
    **dict.fromkeys(("northing", "north", "n"), "y"),
    **dict.fromkeys(("elevation", "elev", "height", "up"), "z"),
    **{  # of ParaView, and of the LiDAR vendors' viewers that are built on it
        f"{name}:{number}": axis
        for number, axis in enumerate(XYZ)
        for name in ("point", "points", "points_m_xyz")
    },
    **{name: colour for colour in RGB for name in (colour[0], f"diffuse_{colour}")},
    **{name: f"n{axis}" for axis in XYZ for name in (f"normal_{axis}", f"normal{axis}")},
}


def plain(name: str) -> str:
    """The spelling that names are compared in. `scalar_` is CloudCompare's."""
    lower = name.lower().removeprefix("scalar_")
    return _SYNONYMS.get(lower, lower)


def squeezed(name: str) -> str:
    """PDAL's `GpsTime` and CloudCompare's `Gps Time` are LAS's `gps_time`."""
    return plain(name).replace("_", "").replace(" ", "")


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"it has {columns:,} columns, but the limit is {MOST_COLUMNS:,}")


def spread(name: str, values: Array) -> list[tuple[str, Array]]:
    """The columns of a field that has several values for each point."""
    if values.shape[1] == 1:
        return [(name, values[:, 0])]
    return [(f"{name}__{number:04}", column) for number, column in enumerate(values.T)]


def has(names: Sequence[str], name: str) -> bool:
    return squeezed(name) in map(squeezed, names)


def places(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted name is. One that is spelled alike goes before a synonym."""
    found = []
    for name in wanted:
        for spell in (str, str.lower, plain, squeezed):
            if matches := [at for at, other in enumerate(names) if spell(other) == spell(name)]:
                break
        if len(matches) != 1:
            how_many = "more than one" if matches else "no"
            raise ValueError(
                f"it has {how_many} column {name!r} among {', '.join(filter(None, names)):.600}"
            )
        found += matches
    return found


def check_fits_float64(name: str, column: Array) -> None:
    if column.dtype.kind in "iu" and column.itemsize == 8:
        for value in column[np.abs(column.astype(float)) >= LARGEST_EXACT].tolist():
            if float(value) != value:
                raise ValueError(
                    f"its column {name!r} has the integer {value}, which float64 cannot hold; "
                    "`pointkit downsample` keeps it whole in .npy, .pcd and text, if "
                    "no value is missing"
                )


def side_by_side(names: Sequence[str], columns: Sequence[Array]) -> Array:
    """float32 if the coordinates are, and it holds the other columns exactly."""
    for name, column in zip(names, columns, strict=True):
        check_fits_float64(name, column)
    is_single = all(c.dtype.kind == "f" and c.itemsize == 4 for c in columns[:3])
    is_single &= all(np.can_cast(c.dtype, np.float32) for c in columns[3:])
    with np.errstate(invalid="ignore"):  # a packed colour can be a signalling NaN
        return np.stack(columns, axis=1, dtype=np.float32 if is_single else np.float64)
