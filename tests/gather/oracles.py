"""The operators, written as plainly as NumPy allows."""

import numpy as np

from search.oracles import neighbours
from support.oracles import scatter_add, sum_dtype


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


def global_rows(feature_counts, indices, index_counts):
    starts = np.repeat(np.cumsum(feature_counts) - feature_counts, index_counts)
    return np.where(indices >= 0, indices + starts[:, None], -1)


def stack_group_points(features, feature_counts, indices, index_counts):
    padded = np.concatenate([features, np.zeros((1, features.shape[1]), features.dtype)])
    return padded[global_rows(feature_counts, indices, index_counts)].transpose(0, 2, 1)


def stack_group_points_grad(grad_y, feature_counts, indices, index_counts):
    rows = global_rows(feature_counts, indices, index_counts).ravel()
    values = grad_y.transpose(0, 2, 1).reshape(len(rows), grad_y.shape[1])
    return scatter_add(rows, values, sum(feature_counts), sum_dtype(grad_y))
