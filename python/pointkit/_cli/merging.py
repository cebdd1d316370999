"""What a field's values become when points are merged, so that the field keeps its meaning."""

import numpy as np

import pointkit
from pointkit._calls.description import Array
from pointkit._io.colours import bytes_of, is_packed, packed_like
from pointkit._io.columns import NORMAL, RGB, plain

_COLOURS = (*RGB, "alpha", "nir")
_SHORTEST_MEAN_NORMAL = 1e-3  # below it, the normals have cancelled out


def _is_whole(column: Array) -> bool:
    finite = column[np.isfinite(column)]
    return bool((finite == np.round(finite)).all())


def is_untyped_colour(name: str, column: Array) -> bool:
    """Whole numbers, as text has them, and not shares of 1. Nothing says what white is."""
    is_colour = plain(name) in _COLOURS and column.dtype.kind == "f"
    return is_colour and _is_whole(column) and bool((column > 1).any())


def whole_type(name: str, column: Array, allows_bytes: bool) -> Array:
    """Floats that are all whole become integers. Viewers want colours as bytes."""
    is_colour = is_untyped_colour(name, column)
    if column.dtype.kind != "f" or is_packed(name, column) or plain(name) in NORMAL:
        return column
    if plain(name) in _COLOURS and not is_colour:
        return column
    with np.errstate(invalid="ignore"):
        for kind in [np.uint8] * (is_colour and allows_bytes) + [np.int32]:
            if np.array_equal(narrow := column.astype(kind), column):
                return narrow
    return column


def _mean(values: Array, inverse: Array, count: int) -> Array:
    return pointkit.scatter(values.astype(np.float64), inverse, count, reduce="mean")


def _merged(name: str, column: Array, inverse: Array, firsts: Array) -> Array:
    if is_packed(name, column):
        return packed_like(_mean(bytes_of(column), inverse, len(firsts)).round(), column)
    means = _mean(column, inverse, len(firsts))
    is_share = plain(name) in (*_COLOURS, *NORMAL) and not is_untyped_colour(name, column)
    if column.dtype.kind == "f" and (is_share or not _is_whole(column)):
        return means.astype(column.dtype)
    if plain(name) in (*_COLOURS, *NORMAL, "intensity"):
        return means.round().astype(column.dtype)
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
