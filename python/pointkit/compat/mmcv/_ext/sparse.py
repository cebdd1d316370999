"""mmcv's own sparse layers, from spconv 1. Their pairs are here a kernel map, transposed: they
look only at its first axis, which has the kernel's positions.
"""

from typing import Any

import torch
from torch import Tensor

import pointkit
from pointkit.compat._shared.errors import speaks_as


@speaks_as("get_indice_pairs", coords="indices", kernel_size="ksize", shape="spatial_shape")
def get_indice_pairs_3d_forward(
    indices: Tensor,
    batch_size: int,
    out_shape: Any,
    spatial_shape: Any,
    ksize: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    out_padding: Any,
    subm: int,
    transpose: int,
) -> list[Tensor]:
    if subm and (max(dilation) > 1 or any(size % 2 == 0 for size in ksize)):
        raise NotImplementedError("pointkit covers no dilated or even submanifold layer of mmcv's")
    options: dict[str, Any] = {"stride": stride, "padding": padding, "transposed": bool(transpose)}
    if transpose:
        options["output_padding"] = out_padding
    sites, idx = pointkit.kernel_map(
        indices,
        ksize,
        dilation=dilation,
        shape=spatial_shape,
        index_dtype=torch.int32,
        check_indices=False,
        **({"submanifold": True} if subm else options),
    )
    if transpose:  # its grid leaves out the dilation
        is_inside = (sites[:, 1:] < sites.new_tensor(out_shape)).all(1)
        sites, idx = sites[is_inside], idx[is_inside]
    return [sites, idx.T, (idx >= 0).sum(0, dtype=torch.int32)]


get_indice_pairs_2d_forward = get_indice_pairs_4d_forward = get_indice_pairs_3d_forward


def get_indice_pairs_3d_backward(indices: Tensor, grid: Tensor, *settings: Any) -> list[Tensor]:
    """In spite of its name, the same for a caller who brings a grid."""
    return get_indice_pairs_3d_forward(indices, *settings)


get_indice_pairs_2d_backward = get_indice_pairs_3d_backward


def _weight(filters: Tensor, pairs: Tensor) -> Tensor:
    """Under the key of a smaller kernel, as in Cylinder3D, only the first positions count."""
    return filters.flatten(0, -3)[: len(pairs)].movedim(-1, 0)


def _oriented(pairs: Tensor, rows: int, inverse: int) -> Tensor:
    idx = pairs.T
    if not inverse:
        return idx
    outputs = torch.arange(len(idx), dtype=idx.dtype, device=idx.device)[:, None].expand_as(idx)
    return idx.new_full((1 + rows, idx.shape[1]), -1).scatter_(0, idx.long() + 1, outputs)[1:]


@speaks_as("indice_conv", weight="filters")
def indice_conv_forward(
    features: Tensor,
    filters: Tensor,
    pairs: Tensor,
    counts: Tensor,
    rows: int,
    inverse: int,
    subm: int,
) -> Any:
    with torch.autocast(features.device.type, enabled=False):  # which mmcv's kernels ignore
        return pointkit.sparse_conv(
            features, _weight(filters, pairs), _oriented(pairs, rows, inverse)
        )


def fused_indice_conv_forward(features: Tensor, filters: Tensor, bias: Tensor, *rest: Any) -> Any:
    return indice_conv_forward(features, filters, *rest) + bias


def indice_conv_backward(
    features: Tensor,
    filters: Tensor,
    grad: Tensor,
    pairs: Tensor,
    counts: Tensor,
    inverse: int,
    subm: int,
) -> list[Tensor]:
    found = pointkit.sparse_conv_grad(
        features, _weight(filters, pairs), _oriented(pairs, len(grad), inverse), grad
    )
    grad_filters = filters.new_zeros(filters.shape)
    grad_filters.flatten(0, -3)[: len(pairs)] = found.grad_weight.movedim(0, -1)
    return [found.grad_features, grad_filters]


def indice_maxpool_forward(features: Tensor, pairs: Tensor, counts: Tensor, rows: int) -> Any:
    return pointkit.group_points(features, pairs.T).amax(1).clamp(min=0)  # its maxima start from 0


def indice_maxpool_backward(
    features: Tensor, pooled: Tensor, grad: Tensor, pairs: Tensor, counts: Tensor
) -> Any:
    is_maximum = pointkit.group_points(features, pairs.T) == pooled[:, None]
    return pointkit.group_points_grad(grad[:, None].where(is_maximum, 0), pairs.T, len(features))
