"""The operators, written as plainly as NumPy allows."""

import numpy as np

from support.oracles import scatter_add


def adjacent_difference(x):
    flat = x.ravel()
    flags = np.zeros(flat.shape, np.int32)
    with np.errstate(invalid="ignore"):
        flags[1:] = flat[1:] != flat[:-1]
    return flags.reshape(x.shape)


def unique_consecutive(x):
    starts = adjacent_difference(x).astype(bool)
    starts[:1] = True
    first = np.flatnonzero(starts)
    return x[first], starts.cumsum() - 1, np.diff(first, append=len(x)), first


def coalesce_sparse(row_count, rows, indices, values):
    coordinates = np.full((row_count + 1, indices.shape[1]), -1)
    for entry in reversed(range(len(rows))):
        coordinates[rows[entry]] = indices[entry]
    dtype = np.float32 if values.itemsize == 2 else np.float64
    dtype = values.dtype if values.dtype.kind == "i" else dtype
    return coordinates[:-1], scatter_add(rows, values, row_count, dtype)


def merged_rows(inverse, values, reduce):
    """Row by row. Half types add up in float32 and others in float64, in their entries' order."""
    real = np.float32 if values.itemsize == 2 else np.float64
    wide = values if values.dtype.kind == "i" else values.astype(real)
    merged = np.zeros((inverse.max(initial=-1) + 1, *values.shape[1:]), wide.dtype)
    for row in range(len(merged)):
        members = wide[inverse == row]
        if reduce in ("max", "min"):
            winners = getattr(members, f"arg{reduce}")(axis=0, keepdims=True)
            merged[row] = np.take_along_axis(members, winners, axis=0)[0]
        else:
            with np.errstate(invalid="ignore"):
                total = members.cumsum(axis=0, dtype=wide.dtype)[-1] + 0
            merged[row] = total / len(members) if reduce == "mean" else total
    return merged.astype(values.dtype)


def cells(points, voxel_size, bounds):
    """Each point's cell, and whether it is kept."""
    real = np.float64 if points.dtype == np.float64 else np.float32
    size, limits = real(voxel_size), np.array(bounds or [0] * 6, real)
    found = np.floor((points[:, :3].astype(real) - limits[:3]) / size)
    kept = np.isfinite(found)
    if bounds:
        kept &= (found >= 0) & (found < np.floor((limits[3:] - limits[:3]) / size + 0.5))
    return np.where(kept, found, 0).astype(np.int64), kept.all(axis=1)


def hard_voxelize(points, voxel_size, bounds, max_points, max_voxels):
    members = {}
    for point, cell, kept in zip(points, *cells(points, voxel_size, bounds), strict=True):
        if kept and (tuple(cell) in members or len(members) < max_voxels):
            members.setdefault(tuple(cell), []).append(point)
    counts = np.array([min(len(group), max_points) for group in members.values()], np.int64)
    voxels = np.zeros((len(members), max_points, points.shape[1]), points.dtype)
    for voxel, group, count in zip(voxels, members.values(), counts, strict=True):
        voxel[:count] = np.array(group)[:count]
    return voxels, np.array(list(members), np.int64).reshape(-1, 3), counts


def scatter(values, idx, size, reduce):
    """The result, and for a maximum or minimum its winners."""
    shape = (size, *values.shape[1:])
    y, winners = np.zeros(shape, values.dtype), np.full(shape, -1)
    for row in np.unique(idx[idx >= 0]):
        (entries,) = np.nonzero(idx == row)
        y[row] = merged_rows(np.zeros_like(entries), values[entries], reduce)[0]
        if reduce in ("max", "min"):
            members = values[entries].astype(np.float64 if values.dtype.kind != "i" else np.int64)
            winners[row] = entries[getattr(members, f"arg{reduce}")(axis=0)]
    return (y, winners) if reduce in ("max", "min") else (y,)


def voxel_query(query, points, cells, grid, reach, radius, k):
    real = np.float64 if query.dtype == np.float64 else np.float32
    idx, places = np.full((len(query), k), -1), np.moveaxis(np.indices(grid.shape), 0, -1)
    for slots, centre, cell in zip(idx, query.astype(real), cells, strict=True):
        rows = grid[(np.abs(places - cell) <= [0, *reach]).all(-1) & (grid >= 0)]
        offsets = points[rows].astype(real) - centre
        is_near = np.square(offsets).cumsum(1)[:, -1] <= real(radius) ** 2
        hits = rows[is_near & np.isfinite(offsets).all(1)][:k]
        slots[: len(hits)] = hits
    return idx
