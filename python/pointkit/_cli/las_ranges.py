"""Brings colours and intensities to the 16 bits in which LAS, and so its viewers, have them."""

from collections.abc import Iterable

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.colours import COLOURS
from pointkit._io.columns import plain

_MOST = 65_535
_FEWEST_SHADES = 100  # that rounding an intensity may leave
_LEICA = 2048  # its intensities go from minus this to one below


def _lie_in(columns: Iterable[Array], low: float, high: float) -> bool:
    return not any(((column < low) | (column > high)).any() for column in columns)


def _scaling(source: list[Array], are_colours: bool) -> tuple[float, float, str]:
    """An offset, a factor, and the range that they are for."""
    if all(column.dtype.kind == "f" for column in source) and _lie_in(source, 0, 1):
        return 0, _MOST, "0 to 1"
    if are_colours and _lie_in(source, 0, 255) and all(c.dtype != np.uint16 for c in source):
        return 0, 256, "0 to 255"
    if are_colours or not source:
        return 0, 1, ""
    values = np.concatenate(source).astype(float)
    values = values[np.isfinite(values)]
    low, high = values.min(initial=0), values.max(initial=0)
    if not (values % 1).any():
        is_leicas = -_LEICA <= low < 0 and high < _LEICA
        return (_LEICA, 16, f"-{_LEICA} to {_LEICA - 1}") if is_leicas else (0, 1, "")
    if low < 0 or high < _FEWEST_SHADES:
        return -low, _MOST / (high - low), f"{low:g} to {high:g}"
    return 0, 1, ""


def for_las(
    fields: dict[str, Array], source: dict[str, Array]
) -> tuple[dict[str, Array], list[str]]:
    """The fields, scaled by the ranges that they have in the whole `source`, and what was done."""
    scaled, notes = dict(fields), []
    for kinds in (COLOURS, ("intensity",)):
        names = [name for name in fields if plain(name) in kinds and plain(name) != "alpha"]
        offset, factor, before = _scaling([source[name] for name in names], kinds is COLOURS)
        if names and before:
            notes.append(f"Scaled {', '.join(names)} from {before} to the 16 bits of LAS.")
        for name in names:
            values = (fields[name].astype(np.float64) + offset) * factor
            if missing := np.isnan(values).sum():
                notes.append(f"LAS has no mark for a missing {name}: {missing:,} points have 0.")
            if not before and (values % 1 > 0).any():
                notes.append(f"Rounded {name}, since LAS has whole numbers for it.")
            if not _lie_in([values.round()], 0, _MOST):
                raise ValueError(
                    f"LAS needs {name} from 0 to {_MOST:,}, but it goes from "
                    f"{np.nanmin(values):g} to {np.nanmax(values):g}"
                )
            scaled[name] = np.where(np.isnan(values), 0, values.round())
    return scaled, notes
