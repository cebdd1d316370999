"""A file with fewer points."""

from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np

import pointkit
from pointkit._calls.types import Array
from pointkit._cli.files import check_has_points, check_output, described
from pointkit._cli.las_ranges import for_las
from pointkit._cli.merging import merge_fields, with_whole_types
from pointkit._cli.scoring import SAMPLINGS
from pointkit._io.colours import as_packed, with_channels
from pointkit._io.columns import RGB, XYZ, places, plain, side_by_side
from pointkit._io.damage import naming
from pointkit._io.read import LAS_SUFFIXES, Reading, open_stored
from pointkit._io.stored import Stored, Survey
from pointkit._io.write import check_writable, write_cloud


def _losses(
    stored: Stored, survey: Survey, kept: dict[str, Array], unpacked: Container[str], is_las: bool
) -> Iterator[str]:
    used = places(stored.names, [*XYZ, *kept])
    if left := [
        n for at, n in enumerate(stored.names) if n and at not in used and n not in unpacked
    ]:
        yield f"Left out: {', '.join(left):.600}. Add --field NAME to keep one."
    if stored.faces:
        yield "Left out: the faces."
    if survey.projection and not is_las:
        yield "Left out: the coordinate system, which only .las and .laz keep."
    kinds = {column.dtype.str[1:] for name, column in kept.items() if plain(name) in RGB}
    if not is_las and "u2" in kinds:
        yield "The colours keep their 16-bit numbers, but most viewers expect bytes here."


def run(
    source: Path,
    target: Path,
    voxel: float | None,
    count: int | None,
    fields: list[str],
    reading: Reading,
) -> None:
    if count is not None and count < 1:
        raise ValueError(f"--count must be at least 1, but is {count}")
    check_writable(target)
    check_output(target, [source])
    with naming(source):
        stored = open_stored(source, reading)
        columns, survey = stored.columns([*XYZ, *fields]), stored.survey()
        points = side_by_side(XYZ, columns[:3])
        check_has_points(points)
    rows = np.isfinite(points).all(axis=1)
    points, is_las = points[rows], target.suffix.lower() in LAS_SUFFIXES
    given = {n: as_packed(n, column[rows]) for n, column in zip(fields, columns[3:], strict=True)}
    if count is None:
        voxels = pointkit.voxelize(points, voxel)
        fewer, kept = voxels.features, merge_fields(given, voxels.inverse)
    else:
        picks = pointkit.farthest_point_sample(points, min(count, len(points)))
        fewer, kept = points[picks], {name: column[picks] for name, column in given.items()}
    if stored.is_table and not is_las:
        kept = with_whole_types(kept, given)
    # Only PCL's own files are read with packed colours, and text would lose their bits.
    unpacked = dict(with_channels(kept.items()))
    unpacked, notes = (
        for_las(unpacked, dict(with_channels(given.items()))) if is_las else (unpacked, [])
    )
    written = {name.replace(" ", "_"): column for name, column in unpacked.items()}
    write_cloud(target, fewer, written, survey)
    what = SAMPLINGS["vertices" if stored.faces else "points"]
    print(f"{source}: {described(len(points), what, len(rows) - len(points))}")
    print(f"{target}: {len(fewer):,} points with {', '.join([*XYZ, *written])}")
    for note in (*notes, *_losses(stored, survey, kept, unpacked, is_las)):
        print(note)
