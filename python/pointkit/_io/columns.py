"""From the columns of a file to those that were asked for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.description import Array

XYZ = ("x", "y", "z")

_SYNONYMS = {
    **dict.fromkeys(("easting", "east", "e"), "x"),
    **dict.fromkeys(("northing", "north", "n"), "y"),
    **dict.fromkeys(("elevation", "height", "up"), "z"),
    **{f"points:{number}": axis for number, axis in enumerate(XYZ)},  # ParaView's
    **{colour[0]: colour for colour in ("red", "green", "blue")},
}

# What follows x, y and z in a file without names, by its number of columns.
_USUAL = {4: "intensity", 5: "intensity ring", 6: "red green blue", 7: "intensity red green blue"}
_MOST_ROUNDING = 1e-4  # in the file's unit


class Cloud(NamedTuple):
    points: Array
    is_mesh: bool = False


def plain(name: str) -> str:
    """The spelling that names are compared in. `scalar_` is CloudCompare's."""
    lower = name.lower().removeprefix("scalar_")
    return _SYNONYMS.get(lower, lower)


def usual_names(count: int) -> list[str]:
    rest = _USUAL[count].split() if count in _USUAL else [f"column{n + 1}" for n in range(3, count)]
    return [*XYZ, *rest]


def check_not_transposed(rows: int, columns: int) -> None:
    if rows <= max(_USUAL) < columns // 4:
        raise ValueError(f"its shape is {rows, columns}; transpose it, so that each row is a point")


def as_declared(table: dict[str, Array], kinds: Mapping[str, Any]) -> dict[str, Array]:
    """Columns of text, read as float64, in float32 where their declared type fits it."""
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = {
            n: table[n].astype(np.float32) for n in kinds if np.can_cast(kinds[n], np.float32)
        }
        # Some tools declare survey coordinates as float, and write all their digits.
        loses = any(
            (np.abs(narrow[n] - table[n]) > _MOST_ROUNDING).any() for n in XYZ if n in narrow
        )
    return table if loses else table | narrow


def places(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted name is. One that is spelled alike goes before a synonym."""
    found = []
    for name in wanted:
        for spell in (str, str.lower, plain):
            if matches := [at for at, other in enumerate(names) if spell(other) == spell(name)]:
                break
        if len(matches) != 1:
            how_many = "more than one" if matches else "no"
            raise ValueError(f"it has {how_many} column {name!r} among {', '.join(names)}")
        found += matches
    return found


def side_by_side(columns: Sequence[Array]) -> Array:
    """float32 if the coordinates are, and it holds the other columns exactly."""
    for column in columns:
        if column.ndim != 1 or column.dtype.kind not in "biuf":
            raise ValueError(
                f"a column must have one number for each point, but has {column.dtype}"
            )
    is_single = all(c.dtype.kind == "f" and c.itemsize == 4 for c in columns[:3])
    is_single &= all(np.can_cast(c.dtype, np.float32) for c in columns[3:])
    return np.stack(columns, axis=1, dtype=np.float32 if is_single else np.float64)


def pick(table: Any, wanted: Sequence[str]) -> Array:
    """From a dict of columns, a structured array, or a plain 2-D one."""
    if isinstance(table, np.ndarray) and table.dtype.names is None:
        table = dict(zip(usual_names(table.shape[1]), table.T, strict=True))
    names = list(table if isinstance(table, dict) else table.dtype.names)
    return side_by_side([np.asarray(table[names[at]]) for at in places(names, wanted)])
