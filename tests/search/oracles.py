"""The operators, written as plainly as NumPy allows."""

import numpy as np

from support.oracles import sum_dtype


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


def neighbours(
    queries, points, k, norm=2, radius=None, min_radius=0, order="nearest", keeps_centre=False
):
    table = distance_table(queries, points, norm)
    hits = is_finite(queries)[:, None] & is_finite(points)
    if radius is not None:
        low, high = np.square(np.array([min_radius, radius], table.dtype))
        hits &= ((low <= table) | (table == 0) & keeps_centre) & (table < high)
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


def chamfer_distance(x, y):
    (dist1, idx1), (dist2, idx2) = nearest(x, y), nearest(y, x)
    return dist1, dist2, idx1, idx2


def chamfer_loss(x, y, squared, directions):
    """Of one pair."""
    sides = chamfer_distance(x, y)[: 1 if directions == "x_to_y" else 2] if len(x) * len(y) else []
    total = sum((side.astype(np.float64) ** (1 if squared else 0.5)).mean() for side in sides)
    return np.array([total / (2 if directions == "mean" else 1)], sum_dtype(x, y))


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


def knn_grad(query, points, idx, grad_dist, norm):
    grad_query, grad_points = np.zeros_like(query), np.zeros_like(points)
    for row, slot in np.argwhere(idx >= 0):
        offset = query[row] - points[idx[row, slot]]
        term = grad_dist[row, slot] * (2 * offset if norm == 2 else np.sign(offset))
        grad_query[row] += term
        grad_points[idx[row, slot]] -= term
    return grad_query, grad_points
