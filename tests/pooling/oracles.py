"""The operators, written as plainly as NumPy allows."""

import numpy as np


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
