"""A file with fewer points."""

from pathlib import Path

import numpy as np

import pointkit
from pointkit._calls.description import Array
from pointkit._cli.files import check_output, described, read_finite
from pointkit._io.columns import plain
from pointkit._io.write import writer_for

_COLOURS = ("red", "green", "blue")


def _kept_field(name: str, column: Array, means: Array, firsts: Array) -> Array:
    """Whole numbers stay whole. They may be labels, and the mean of two labels is no label."""
    finite = column[np.isfinite(column)]
    if (finite != np.round(finite)).any():
        return means
    kept = np.round(means) if plain(name) in (*_COLOURS, "intensity") else column[firsts]
    # Viewers want colours as bytes.
    kind = np.uint8 if plain(name) in _COLOURS else np.int32
    with np.errstate(invalid="ignore"):
        return kept.astype(kind) if (column.astype(kind) == column).all() else kept


def run(
    source: Path,
    target: Path,
    voxel: float | None,
    count: int | None,
    fields: list[str],
    bin_columns: int | None,
) -> None:
    if count is not None and count < 1:
        raise ValueError(f"--count must be at least 1, but is {count}")
    writer_for(target)
    check_output(target, [source])
    rows, is_mesh = read_finite(source, bin_columns, fields)
    read, rows = len(rows), rows[np.isfinite(rows[:, :3]).all(axis=1)]
    if count is None:
        voxels = pointkit.voxelize(rows, voxel)
        kept, firsts = voxels.features, pointkit.unique(voxels.inverse).first
    else:
        firsts = pointkit.farthest_point_sample(rows[:, :3], min(count, len(rows)))
        kept = rows[firsts]
    columns = {
        name: _kept_field(name, rows[:, at], kept[:, at], firsts)
        for at, name in enumerate(fields, 3)
    }
    pointkit.write_points(target, kept[:, :3], fields=columns)
    print(f"{source}: {described(len(rows), read - len(rows), is_mesh)}")
    print(f"{target}: {len(kept):,} points with {', '.join(['x', 'y', 'z', *fields])}")
