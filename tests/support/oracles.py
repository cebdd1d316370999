"""What the oracles of several families share."""

import numpy as np


def sum_dtype(*arrays):
    return np.float64 if any(array.dtype == np.float64 for array in arrays) else np.float32


def scatter_add(rows, values, row_count, dtype):
    total = np.zeros((row_count + 1, *values.shape[1:]), dtype)
    with np.errstate(all="ignore"):
        np.add.at(total, rows, values.astype(dtype))
        return total[:-1].astype(values.dtype)
