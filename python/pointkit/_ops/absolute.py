"""Indices that count from the top of a stack of clouds."""

import sys
from typing import Any

import numpy as np

from pointkit._calls.description import Array, is_tensor
from pointkit._ops.gather.group_points import gather_points


def from_the_top(idx: Array, idx_counts: Any, stack: Any, stack_counts: Any) -> Array:
    """Indices into one cloud or a padded batch stay as they are, and so does -1.

    Gathering each cloud's first row number treats counts as the search did, and never waits for
    a GPU.
    """
    if stack_counts is None or (stack.ndim if is_tensor(stack) else np.ndim(stack)) != 2:
        return idx
    library = sys.modules["torch"] if is_tensor(idx) else np
    place = {"dtype": idx.dtype} | ({"device": idx.device} if is_tensor(idx) else {})
    firsts = gather_points(
        library.arange(stack.shape[0] if is_tensor(stack) else len(stack), **place)[:, None],
        library.zeros(idx.shape[0], **place),
        query_counts=idx_counts,
        point_counts=stack_counts,
        check_indices=False,
    )
    # In one buffer, since fresh pages cost more than the arithmetic. It starts as 1, or 0 for -1.
    shifted = idx.clip(max=0)
    shifted += 1
    shifted *= firsts if idx.ndim == 2 else firsts[:, 0]
    shifted += idx
    return shifted
