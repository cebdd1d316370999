from typing import Any

import torch
from torch import Tensor

from pointkit._ops.reductions import SUM
from pointkit._ops.voxels.coalesce import _coalesce


class _CoalesceTensor(torch.autograd.Function):
    @staticmethod
    def forward(tensor: Tensor) -> Tensor:
        extents = list(tensor.shape[: tensor.sparse_dim()])
        with torch.autocast(tensor.device.type, enabled=False):
            values, indices, *_ = _coalesce.run(
                tensor._indices().T, tensor._values(), SUM, extents, "int64"
            )
        return torch.sparse_coo_tensor(
            indices.T.contiguous(), values, tensor.shape, check_invariants=False, is_coalesced=True
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        """Nothing is kept."""

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad  # both tensors stand for the same array


def coalesce(sparse_coo_tensor: Tensor) -> Tensor:
    """What `sparse_coo_tensor.coalesce()` gives, reproducibly and with sums in a wider type.

    Unless it is marked as coalesced, a coordinate outside its size is an `IndexError`.
    """
    layout = getattr(sparse_coo_tensor, "layout", type(sparse_coo_tensor).__name__)
    if layout != torch.sparse_coo:
        raise TypeError(f"pointkit.torch.coalesce: expected a sparse COO tensor, but got {layout}")
    if sparse_coo_tensor.is_coalesced():
        return sparse_coo_tensor
    coalesced: Tensor = _CoalesceTensor.apply(sparse_coo_tensor)
    return coalesced
