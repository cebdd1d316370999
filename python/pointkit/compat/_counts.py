"""Lengths and counts as tensors beside the data.

They may be on the host while the data is on a GPU. Copying them there would wait, and end the
capture of a CUDA graph. pointkit's gathers take them from the host without either.
"""

from typing import Any

import torch
from torch import Tensor

import pointkit


def is_within(lengths: Any, padded: Tensor, count: int) -> Tensor:
    """(B, count): which of the first `count` places lie inside each cloud of (B, N, ...)."""
    ones = torch.ones(*padded.shape[:2], 1, dtype=torch.float32, device=padded.device)
    places = torch.arange(count, device=padded.device).expand(len(padded), -1)
    found: Tensor = pointkit.gather_points(ones, places, point_counts=lengths, check_indices=False)
    return found[..., 0] > 0


def cloud_numbers(counts: Any, stacked: Tensor) -> Tensor:
    """The cloud of each row, as floats."""
    numbers = torch.arange(len(counts), dtype=torch.float32, device=stacked.device)
    own = stacked.new_zeros(len(stacked), dtype=torch.int32)
    one_each = stacked.new_ones(len(counts), dtype=torch.int32)
    found: Tensor = pointkit.gather_points(
        numbers[:, None], own, query_counts=counts, point_counts=one_each
    )
    return found[:, 0]
