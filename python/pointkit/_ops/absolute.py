"""Indices that count from the top of a stack of clouds."""

import sys
from typing import Any

import numpy as np

from pointkit._calls.description import Array, is_tensor
from pointkit._ops.gather.group_points import group_points


def from_the_top(idx: Array, idx_counts: Any, stack: Any, stack_counts: Any) -> Array:
    """Indices into one cloud or a padded batch stay as they are, and so does -1.

    Gathering the rows' own numbers treats counts as the search did, and never waits for a GPU.
    """
    if stack_counts is None or (stack.ndim if is_tensor(stack) else np.ndim(stack)) != 2:
        return idx
    if is_tensor(idx):
        rows = sys.modules["torch"].arange(
            1, stack.shape[0] + 1, dtype=idx.dtype, device=idx.device
        )
    else:
        rows = np.arange(1, len(stack) + 1, dtype=idx.dtype)
    counts = {"query_counts": idx_counts, "point_counts": stack_counts}
    slots = idx if idx.ndim == 2 else idx[:, None]
    return group_points(rows[:, None], slots, check_indices=False, **counts).reshape(idx.shape) - 1
