"""The operators, written as plainly as NumPy allows."""

import numpy as np


def sum_dtype(*arrays):
    return np.float64 if any(array.dtype == np.float64 for array in arrays) else np.float32


def distance_table(queries, points, norm=2):
    dtype = sum_dtype(queries, points)
    table = np.zeros((len(queries), len(points)), dtype)
    with np.errstate(all="ignore"):
        for a, b in zip(queries.astype(dtype).T, points.astype(dtype).T, strict=True):
            table += (np.square if norm == 2 else np.abs)(a[:, None] - b)
    return table


def is_finite(points):
    return np.isfinite(points).all(axis=-1)


def nearest(queries, points):
    usable = np.flatnonzero(is_finite(points))
    dist, idx = np.full(len(queries), np.inf, sum_dtype(queries, points)), np.full(len(queries), -1)
    if len(usable):
        table = distance_table(queries, points[usable])
        dist, idx = table.min(axis=1), usable[table.argmin(axis=1)]
    dist[~is_finite(queries)], idx[~is_finite(queries)] = np.nan, -1
    return dist, idx


def neighbours(queries, points, k, norm=2, radius=None, min_radius=0, order="nearest"):
    table = distance_table(queries, points, norm)
    hits = is_finite(queries)[:, None] & is_finite(points)
    if radius is not None:
        low, high = np.square(np.array([min_radius, radius], table.dtype))
        hits &= (low <= table) & (table < high)
    dist, idx = np.full((len(queries), k), np.inf, table.dtype), np.full((len(queries), k), -1)
    for row, found in enumerate(map(np.flatnonzero, hits)):
        if order == "nearest":
            found = found[np.argsort(table[row, found], kind="stable")]
        dist[row, : len(found)], idx[row, : len(found)] = table[row, found[:k]], found[:k]
    dist[~is_finite(queries)] = np.nan
    return dist, idx


def farthest_point_sample(points, k, start=0):
    left = np.where(is_finite(points), np.inf, -1)
    samples = np.full(k, -1)
    for slot in range(min(k, is_finite(points).sum())):
        pick = samples[slot] = start if slot == 0 and left[start] > 0 else left.argmax()
        left = np.fmin(left, distance_table(points[pick, None], points)[0])
        left[pick] = -1
    return samples


def group_points(features, idx):
    return np.concatenate([features, np.zeros((1, features.shape[1]), features.dtype)])[idx]


def query_and_group(query, points, features, radius, k, min_radius=0, normalize=False):
    idx = neighbours(query, points, k, 2, radius, min_radius, "index")[1]
    hits = np.where(idx >= 0, idx, idx[:, :1])
    real = sum_dtype(query, points)
    with np.errstate(all="ignore"):
        offsets = group_points(points.astype(real), hits) - query.astype(real)[:, None]
        offsets = np.where(hits[..., None] >= 0, offsets / real(radius if normalize else 1), 0)
    features = points[:, :0] if features is None else features
    parts = offsets.astype(features.dtype), group_points(features, hits)
    return np.concatenate(parts, -1).transpose(0, 2, 1), idx


def chamfer_distance(x, y):
    (dist1, idx1), (dist2, idx2) = nearest(x, y), nearest(y, x)
    return dist1, dist2, idx1, idx2


def chamfer_loss(x, y, squared, directions):
    """Of one pair."""
    sides = chamfer_distance(x, y)[: 1 if directions == "x_to_y" else 2] if len(x) * len(y) else []
    total = sum((side.astype(np.float64) ** (1 if squared else 0.5)).mean() for side in sides)
    return np.array([total / (2 if directions == "mean" else 1)], sum_dtype(x, y))


def unique_consecutive(x):
    starts = adjacent_difference(x).astype(bool)
    starts[:1] = True
    first = np.flatnonzero(starts)
    return x[first], starts.cumsum() - 1, np.diff(first, append=len(x)), first


def chamfer_distance_grad(x, y, idx1, idx2, grad1, grad2):
    """In the dtype of the sums."""
    dtype = sum_dtype(x, y)
    x, y, grad1, grad2 = (array.astype(dtype) for array in (x, y, grad1, grad2))

    def terms(own, other, idx, grad):
        rows = np.flatnonzero(idx >= 0)
        return rows, idx[rows], (2 * grad[rows, None]) * (own[rows] - other[idx[rows]])

    def gradient(cloud, own_terms, other_terms):
        total = np.zeros_like(cloud)
        np.subtract.at(total, other_terms[1], other_terms[2])
        total[own_terms[0]] += own_terms[2]
        return total

    with np.errstate(all="ignore"):
        of_x, of_y = terms(x, y, idx1, grad1), terms(y, x, idx2, grad2)
        return gradient(x, of_x, of_y), gradient(y, of_y, of_x)


def global_rows(feature_counts, indices, index_counts):
    starts = np.repeat(np.cumsum(feature_counts) - feature_counts, index_counts)
    return np.where(indices >= 0, indices + starts[:, None], -1)


def stack_group_points(features, feature_counts, indices, index_counts):
    padded = np.concatenate([features, np.zeros((1, features.shape[1]), features.dtype)])
    return padded[global_rows(feature_counts, indices, index_counts)].transpose(0, 2, 1)


def scatter_add(rows, values, row_count, dtype):
    total = np.zeros((row_count + 1, *values.shape[1:]), dtype)
    with np.errstate(all="ignore"):
        np.add.at(total, rows, values.astype(dtype))
        return total[:-1].astype(values.dtype)


def stack_group_points_grad(grad_y, feature_counts, indices, index_counts):
    rows = global_rows(feature_counts, indices, index_counts).ravel()
    values = grad_y.transpose(0, 2, 1).reshape(len(rows), grad_y.shape[1])
    return scatter_add(rows, values, sum(feature_counts), sum_dtype(grad_y))


def adjacent_difference(x):
    flat = x.ravel()
    flags = np.zeros(flat.shape, np.int32)
    with np.errstate(invalid="ignore"):
        flags[1:] = flat[1:] != flat[:-1]
    return flags.reshape(x.shape)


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


def adaptive_max_pool3d(x, size):
    """Of (C, D, H, W)."""
    places = np.arange(np.prod(x.shape[1:])).reshape(x.shape[1:])
    volumes, indices = x.reshape(len(x), places.size), np.zeros((len(x), *size), np.int64)
    for cell in np.ndindex(*size):
        axes = zip(cell, places.shape, size, strict=True)
        window = places[tuple(slice(o * i // n, -(-(o + 1) * i // n)) for o, i, n in axes)].ravel()
        values = volumes[:, window].astype(np.float64)
        last_nan = -1 - np.isnan(values)[:, ::-1].argmax(1)
        indices[(..., *cell)] = window[
            np.where(np.isnan(values).any(1), last_nan, values.argmax(1))
        ]
    return volumes[np.arange(len(x)).reshape(-1, 1, 1, 1), indices], indices
