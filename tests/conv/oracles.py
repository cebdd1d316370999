"""Sparse convolution with a dictionary of sites, and a sum of matrix products."""

from itertools import product

import numpy as np


def kernel_map(
    coords,
    kernel_size,
    *,
    stride=1,
    padding=0,
    dilation=1,
    shape=None,
    submanifold=False,
    transposed=False,
    output_padding=0,
    output_coords=None,
):
    dims = coords.shape[1] - 1
    k, s, p, d, extra = (
        np.broadcast_to(v, dims) for v in (kernel_size, stride, padding, dilation, output_padding)
    )
    p = k // 2 * d if submanifold else p
    readers = {}
    for row, (cloud, *cell) in reversed(list(enumerate(coords.tolist()))):
        for j, offset in enumerate(product(*map(range, k))):
            out, rest = np.divmod(cell + p - offset * d, s)
            if transposed:
                out, rest = cell * s - p + offset * d, 0
            if not np.any(rest):
                readers[(cloud, *out.tolist()), j] = row
    sites = sorted({site for site, _ in readers})
    if shape is not None:
        last, span = np.array(shape) - 1, (k - 1) * d
        last = last * s - 2 * p + span + extra if transposed else (last + 2 * p - span) // s
        sites = [site for site in sites if min(site[1:]) >= 0 and (site[1:] <= last).all()]
    if submanifold or output_coords is not None:
        sites = list(map(tuple, (coords if submanifold else output_coords).tolist()))
    idx = [[readers.get((site, j), -1) for j in range(k.prod())] for site in sites]
    idx = np.array(idx, np.int64).reshape(len(sites), k.prod())
    if submanifold:
        idx[:, k.prod() // 2] = np.arange(len(idx))
    return np.array(sites, np.int64).reshape(-1, dims + 1), idx


def _operands(features, weight, idx):
    gathered = np.pad(features.astype(np.float64), [(0, 1), (0, 0)])[idx]
    return gathered, weight.astype(np.float64).reshape(len(weight), idx.shape[1], weight.shape[-1])


def sparse_conv(features, weight, idx, bias=None):
    y = np.einsum("mjc,ojc->mo", *_operands(features, weight, idx), optimize=True)
    return (y if bias is None else y + bias.astype(np.float64)).astype(features.dtype)


def sparse_conv_grad(features, weight, idx, grad_y):
    (gathered, matrices), grad_y = _operands(features, weight, idx), grad_y.astype(np.float64)
    spread = np.zeros((len(features) + 1, features.shape[1]))
    np.add.at(spread, idx, np.einsum("mo,ojc->mjc", grad_y, matrices, optimize=True))
    grad_weight = np.einsum("mo,mjc->ojc", grad_y, gathered, optimize=True).reshape(weight.shape)
    return tuple(grad.astype(features.dtype) for grad in (spread[:-1], grad_weight, grad_y.sum(0)))
