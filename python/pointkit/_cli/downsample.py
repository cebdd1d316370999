"""A file with fewer points."""

from pathlib import Path

import numpy as np

import pointkit
from pointkit._cli.files import check_output, described, read_finite
from pointkit._io.write import writer_for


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
    finite = int(np.isfinite(rows[:, :3]).all(axis=1).sum())
    if count is None:
        kept = pointkit.voxelize(rows, voxel).features
    else:
        kept = rows[pointkit.farthest_point_sample(rows[:, :3], min(count, finite))]
    pointkit.write_points(target, kept[:, :3], fields=dict(zip(fields, kept.T[3:], strict=True)))
    print(f"{source}: {described(finite, len(rows) - finite, is_mesh)}")
    print(f"{target}: {len(kept):,} points with {', '.join(['x', 'y', 'z', *fields])}")
