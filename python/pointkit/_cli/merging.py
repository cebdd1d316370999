"""What a field's values become when points are merged, so that the field keeps its meaning."""

import re
from typing import Any

import numpy as np

import pointkit
from pointkit._calls.types import Array
from pointkit._io.colours import COLOURS, bytes_of, is_packed, packed_like
from pointkit._io.columns import NORMAL, plain, squeezed

_SHORTEST_MEAN_NORMAL = 1e-3  # below it, the normals have cancelled out
_TIME = re.compile(r"t|ts|stamp|\w*time(stamp)?s?([mnu]?s|offset)?")


def _is_measured(name: str) -> bool:
    """Any other field of whole numbers may be a label, and the mean of two labels is no label."""
    return plain(name) in (*COLOURS, *NORMAL, "intensity") or bool(_TIME.fullmatch(squeezed(name)))


def _is_whole(column: Array) -> bool:
    return column.dtype.kind != "f" or not (column[np.isfinite(column)] % 1).any()


def _narrowed(columns: list[Array], kinds: list[Any]) -> list[Array]:
    """In the first of these types that holds them all."""
    with np.errstate(invalid="ignore"):
        fitting = (k for k in kinds if all(np.array_equal(c.astype(k), c) for c in columns))
        kind = next(fitting, None)
    return [column.astype(kind or column.dtype, copy=False) for column in columns]


def with_whole_types(fields: dict[str, Array], source: dict[str, Array]) -> dict[str, Array]:
    """A table's columns have no types. Viewers want colours as bytes, and labels as integers."""
    typed = dict(fields)
    floats = [n for n, c in fields.items() if c.dtype.kind == "f" and not is_packed(n, c)]
    colours = [name for name in floats if plain(name) in COLOURS]
    if any((source[n] > 1).any() for n in colours) and all(_is_whole(source[n]) for n in colours):
        rounded = [fields[name].round() for name in colours]
        typed.update(zip(colours, _narrowed(rounded, [np.uint8, np.uint16]), strict=True))
    for name in floats:
        if not _is_measured(name) and _is_whole(source[name]):
            (typed[name],) = _narrowed([fields[name]], [np.int32])
    return typed


def _mean(values: Array, rows: Array, count: int) -> Array:
    return pointkit.scatter(values.astype(np.float64), rows, count, reduce="mean")


def _first_places(rows: Array, count: int) -> Array:
    """Of each voxel's entries; -1 if it has none."""
    found: Any = pointkit.scatter(
        np.zeros(len(rows), np.int32), rows, count, reduce="max", return_winners=True
    )
    return found.winners


def _merged(name: str, column: Array, inverse: Array, count: int) -> Array:
    if is_packed(name, column):
        return packed_like(_mean(bytes_of(column), inverse, count).round(), column)
    rows = np.where(np.isnan(column), -1, inverse)
    places = _first_places(rows, count)
    firsts = column[places]
    if column.dtype.kind == "f":
        is_label = not _is_measured(name) and _is_whole(column)
        merged = firsts if is_label else _mean(column, rows, count).astype(column.dtype)
        return np.where(places >= 0, merged, np.nan)
    if not _is_measured(name):
        return firsts
    # About each voxel's first value, since float64 cannot hold a time in nanoseconds.
    base = firsts.astype(np.int64)
    steps = _mean(column.astype(np.int64) - base[inverse], inverse, count)
    parity = base % 2  # so that a half goes to the even number, whichever value comes first
    return (base - parity + (steps + parity).round().astype(np.int64)).astype(column.dtype)


def merge_fields(fields: dict[str, Array], inverse: Array) -> dict[str, Array]:
    """`inverse` has each point's voxel. A missing value, which is NaN, has no part in a result."""
    firsts = pointkit.unique(inverse).first
    merged = {name: _merged(name, column, inverse, len(firsts)) for name, column in fields.items()}
    axes = list({plain(name): name for name in fields if plain(name) in NORMAL}.values())
    if len(axes) == len(NORMAL) and all(fields[name].dtype.kind == "f" for name in axes):
        normals = np.stack([fields[name] for name in axes], axis=1)
        rows = np.where(np.isfinite(normals).all(axis=1), inverse, -1)
        means = _mean(normals, rows, len(firsts))
        places = _first_places(rows, len(firsts))
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        units = means / lengths.clip(_SHORTEST_MEAN_NORMAL)
        first = normals[np.where(places >= 0, places, firsts)]
        kept = np.where(lengths < _SHORTEST_MEAN_NORMAL, first, units)
        merged.update(zip(axes, kept.astype(normals.dtype).T, strict=True))
    return merged
