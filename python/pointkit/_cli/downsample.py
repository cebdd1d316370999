"""A file with fewer points."""

from pathlib import Path

import numpy as np

import pointkit
from pointkit._cli.files import check_output, described, read_finite
from pointkit._io.write import writer_for
from pointkit._operator import Array


def _integer_type(column: Array) -> type | None:
    """The narrowest that holds every value."""
    with np.errstate(invalid="ignore"):
        kinds = (np.uint8, np.uint16, np.int32, np.int64)
        return next((kind for kind in kinds if (column.astype(kind) == column).all()), None)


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
        kept, firsts = voxels.features, np.unique(voxels.inverse, return_index=True)[1]
    else:
        firsts = pointkit.farthest_point_sample(rows[:, :3], min(count, len(rows)))
        kept = rows[firsts]
    columns = {}
    for at, name in enumerate(fields, 3):
        # The mean of two labels is no label, and viewers want colours as bytes.
        whole = _integer_type(rows[:, at])
        columns[name] = kept[:, at] if whole is None else rows[firsts, at].astype(whole)
    pointkit.write_points(target, kept[:, :3], fields=columns)
    print(f"{source}: {described(len(rows), read - len(rows), is_mesh)}")
    print(f"{target}: {len(kept):,} points with {', '.join(['x', 'y', 'z', *fields])}")
