import math
from typing import Any

import torch
from torch import Tensor

from pointkit._coalesce import MEAN, SUM, Coalesced, _coalesce
from pointkit.torch._coalesce_sparse import gather_rows
from pointkit.torch._register import Gradients, register, register_result


def spread(saved: Any, grad: Tensor) -> Tensor:
    """From the gradient of the merged rows to that of their entries."""
    trailing = grad.shape[1:]
    if saved.reduce == SUM:
        return gather_rows(grad, saved.inverse)
    if saved.reduce == MEAN:
        # A half type cannot hold every count.
        sizes = saved.sizes.to(torch.promote_types(grad.dtype, torch.float32))
        shares = grad / sizes[(..., *[None] * len(trailing))]
        return gather_rows(shares.to(grad.dtype), saved.inverse)
    table = (grad.shape[0], math.prod(trailing))
    entries = grad.new_zeros(saved.inverse.numel(), table[1])
    entries = entries.scatter(0, saved.winners.view(table).long(), grad.reshape(table))
    return entries.view(*saved.inverse.shape, *trailing)


def _backward(saved: Any, grad: Tensor) -> Gradients:
    return {"values": spread(saved, grad)}


register(
    _coalesce,
    "new_values new_indices inverse sizes winners",
    backward=_backward,
    saves="inverse sizes winners",
    sums="values",
)
register_result(Coalesced)


class _CoalesceTensor(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        extents = list(tensor.shape[: tensor.sparse_dim()])
        with torch.autocast(tensor.device.type, enabled=False):
            values, indices, *_ = _coalesce.run(
                tensor._indices().T, tensor._values(), SUM, extents, "int64"
            )
        return torch.sparse_coo_tensor(
            indices.T.contiguous(), values, tensor.shape, check_invariants=False, is_coalesced=True
        )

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
