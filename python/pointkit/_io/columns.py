"""From the columns of a file to those that were asked for."""

from collections.abc import Sequence

import numpy as np

from pointkit._calls.description import Array

XYZ = ("x", "y", "z")
NORMAL = ("nx", "ny", "nz")
RGB = ("red", "green", "blue")
MOST_COLUMNS = 65_536

_SYNONYMS = {
    **dict.fromkeys(("easting", "east", "e"), "x"),
    **dict.fromkeys(("northing", "north", "n"), "y"),
    **dict.fromkeys(("elevation", "height", "up"), "z"),
    **{f"points:{number}": axis for number, axis in enumerate(XYZ)},  # ParaView's
    **{name: colour for colour in RGB for name in (colour[0], f"diffuse_{colour}")},
    **{name: f"n{axis}" for axis in XYZ for name in (f"normal_{axis}", f"normal{axis}")},
}

# What follows x, y and z in a file without names, by its number of columns.
_USUAL = {4: "intensity", 5: "intensity ring", 6: "red green blue", 7: "intensity red green blue"}


def plain(name: str) -> str:
    """The spelling that names are compared in. `scalar_` is CloudCompare's."""
    lower = name.lower().removeprefix("scalar_")
    return _SYNONYMS.get(lower, lower)


def squeezed(name: str) -> str:
    """PDAL's `GpsTime` and CloudCompare's `Gps Time` are LAS's `gps_time`."""
    return plain(name).replace("_", "").replace(" ", "")


def usual_names(count: int) -> list[str]:
    rest = _USUAL[count].split() if count in _USUAL else [f"column{n + 1}" for n in range(3, count)]
    return [*XYZ, *rest]


def check_not_transposed(rows: int, columns: int) -> None:
    if rows <= max(_USUAL) < columns // 4:
        raise ValueError(f"its shape is {rows, columns}; transpose it, so that each row is a point")


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"it has {columns:,} columns, but the limit is {MOST_COLUMNS:,}")


def spread(name: str, values: Array) -> list[tuple[str, Array]]:
    """The columns of a field that has several values for each point."""
    if values.shape[1] == 1:
        return [(name, values[:, 0])]
    return [(f"{name}__{number:04}", column) for number, column in enumerate(values.T)]


def places(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted name is. One that is spelled alike goes before a synonym."""
    found = []
    for name in wanted:
        for spell in (str, str.lower, plain, squeezed):
            if matches := [at for at, other in enumerate(names) if spell(other) == spell(name)]:
                break
        if len(matches) != 1:
            how_many = "more than one" if matches else "no"
            raise ValueError(f"it has {how_many} column {name!r} among {', '.join(names):.600}")
        found += matches
    return found


def side_by_side(columns: Sequence[Array]) -> Array:
    """float32 if the coordinates are, and it holds the other columns exactly."""
    is_single = all(c.dtype.kind == "f" and c.itemsize == 4 for c in columns[:3])
    is_single &= all(np.can_cast(c.dtype, np.float32) for c in columns[3:])
    with np.errstate(invalid="ignore"):  # a packed colour can be a signalling NaN
        return np.stack(columns, axis=1, dtype=np.float32 if is_single else np.float64)
