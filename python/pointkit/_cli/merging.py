"""What a field's values become when points are merged, so that the field keeps its meaning."""

from typing import Any

import numpy as np

import pointkit
from pointkit._calls.description import Array
from pointkit._io.colours import as_packed, bytes_of, is_packed, packed_like
from pointkit._io.columns import NORMAL, RGB, plain

_COLOURS = (*RGB, "alpha", "nir")
_SHORTEST_MEAN_NORMAL = 1e-3  # below it, the normals have cancelled out


def _is_whole(column: Array) -> bool:
    finite = column[np.isfinite(column)]
    return bool((finite == np.round(finite)).all())


def _narrowed(columns: list[Array], kinds: list[Any]) -> list[Array]:
    """In the first of these types that holds them all."""
    with np.errstate(invalid="ignore"):
        fitting = (k for k in kinds if all(np.array_equal(c.astype(k), c) for c in columns))
        kind = next(fitting, None)
    return [column.astype(kind or column.dtype, copy=False) for column in columns]


def with_whole_types(fields: dict[str, Array], allows_bytes: bool) -> dict[str, Array]:
    """Text has no types, so whole floats become integers. Viewers want colours as bytes."""
    typed = {name: as_packed(name, column) for name, column in fields.items()}
    floats = [n for n, c in typed.items() if c.dtype.kind == "f" and not is_packed(n, c)]
    colours = [name for name in floats if plain(name) in _COLOURS]
    if any((typed[name] > 1).any() for name in colours):  # or they are shares of 1
        kinds = [np.uint8] * allows_bytes + [np.int32]
        typed.update(zip(colours, _narrowed([typed[n] for n in colours], kinds), strict=True))
    for name in floats:
        if plain(name) not in (*_COLOURS, *NORMAL):
            (typed[name],) = _narrowed([typed[name]], [np.int32])
    return typed


def _mean(values: Array, inverse: Array, count: int) -> Array:
    return pointkit.scatter(values.astype(np.float64), inverse, count, reduce="mean")


def _merged(name: str, column: Array, inverse: Array, firsts: Array) -> Array:
    if is_packed(name, column):
        return packed_like(_mean(bytes_of(column), inverse, len(firsts)).round(), column)
    is_share = plain(name) in (*_COLOURS, *NORMAL)
    if column.dtype.kind == "f" and (is_share or not _is_whole(column)):
        return _mean(column, inverse, len(firsts)).astype(column.dtype)
    if plain(name) in (*_COLOURS, *NORMAL, "intensity"):
        return _mean(column, inverse, len(firsts)).round().astype(column.dtype)
    return column[firsts]  # it may be a label, and the mean of two labels is no label


def merge_fields(fields: dict[str, Array], inverse: Array) -> dict[str, Array]:
    """`inverse` has each point's voxel."""
    firsts = pointkit.unique(inverse).first
    merged = {name: _merged(name, column, inverse, firsts) for name, column in fields.items()}
    axes = list({plain(name): name for name in fields if plain(name) in NORMAL}.values())
    if len(axes) == len(NORMAL) and all(fields[name].dtype.kind == "f" for name in axes):
        normals = np.stack([fields[name] for name in axes], axis=1)
        means = _mean(np.where(np.isfinite(normals), normals, 0), inverse, len(firsts))
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        units = means / lengths.clip(_SHORTEST_MEAN_NORMAL)
        kept = np.where(lengths < _SHORTEST_MEAN_NORMAL, normals[firsts], units)
        merged.update(zip(axes, kept.astype(normals.dtype).T, strict=True))
    return merged
