"""Sparse convolution beside spconv and beside a dense matrix product."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import pointkit
from detectors import BACKBONE, GRID, backbone, voxels
from harness import Call, Race, Row, on_one_thread
from pointkit.compat import spconv as ours


def real_spconv() -> Any:
    import spconv.pytorch

    spconv.pytorch.ops.get_current_stream = lambda: 0  # its backward pass asks the NVIDIA driver
    return spconv.pytorch


def close(one: Tensor, other: Tensor) -> None:
    assert (one - other).abs().max() <= 1e-4 * other.abs().max()


def whole_backbone(is_training: bool) -> Race:
    def run(library: Any, network: Any) -> Any:
        with torch.set_grad_enabled(is_training):
            y = network(library.SparseConvTensor(*voxels(), GRID, 1))
            return (
                torch.autograd.grad(y.features.square().sum(), network.parameters())
                if is_training
                else y
            )

    def agree(one: Any, other: Any) -> None:
        for pair in zip(one, other, strict=True) if is_training else [(one.dense(), other.dense())]:
            close(*pair)

    mine, theirs = (
        partial(on_one_thread, run, lib, backbone(lib)) for lib in (ours, real_spconv())
    )
    return Race(mine, {"spconv": theirs}, agree)


def eight_maps(make: Callable[..., Any]) -> list[Any]:
    """`make(sites, grid, kernel, stride, padding, is_submanifold)` gives the sites, and more."""
    sites, grid, maps = voxels()[1], np.array(GRID), []
    for window in (window for _, _, window in BACKBONE if window):
        kernel, stride, padding = (np.broadcast_to(setting, 3) for setting in window)
        maps.append(make(sites, grid.tolist(), [3] * 3, [1] * 3, [0] * 3, True))
        maps.append(make(sites, *(a.tolist() for a in (grid, kernel, stride, padding)), False))
        sites, grid = maps[-1][0], (grid + 2 * padding - kernel) // stride + 1
    return maps


def our_map(sites: Tensor, grid: Any, kernel: Any, stride: Any, padding: Any, same: bool) -> Any:
    options = {"stride": stride, "padding": padding, "shape": grid, "index_dtype": torch.int32}
    return pointkit.kernel_map(sites, kernel, submanifold=same, **options)


def maps() -> Race:
    library = real_spconv()

    def theirs(sites: Tensor, grid: Any, *window: Any) -> Any:
        *settings, same = window
        return library.ops.get_indice_pairs(
            sites, 1, grid, library.ConvAlgo.Native, *settings, [1] * 3, [0] * 3, same
        )

    def agree(mine: Any, others: Any) -> None:
        for (sites, idx), (their_sites, _, counts) in zip(mine, others, strict=True):
            assert torch.equal(sites.unique(dim=0), their_sites.unique(dim=0))
            half = idx.shape[1] // 2  # all that it counts of a submanifold map
            assert torch.equal((idx >= 0).sum(0)[:half], counts[:half].long())

    peers: dict[str, Call] = {"spconv": partial(on_one_thread, eight_maps, theirs)}
    return Race(partial(on_one_thread, eight_maps, our_map), peers, agree)


def beside_mm(channels_in: int, channels_out: int, chosen: list[int]) -> Race:
    """The same number of products, for some of the eight maps."""
    found = eight_maps(our_map)
    inputs = [len(voxels()[1])] + [len(sites) for sites, _ in found]
    layers = [(torch.randn(inputs[i], channels_in), found[i].idx) for i in chosen]
    weight = torch.randn(channels_out, 27, channels_in)
    pairs = sum(int((idx >= 0).sum()) for _, idx in layers)
    # In blocks that stay in the cache, which is the product at its best.
    block, matrix, out = (
        torch.randn(4096, channels_in),
        weight[:, 0].T.contiguous(),
        torch.empty(4096, channels_out),
    )

    def convolve() -> Any:
        return [pointkit.sparse_conv(x, weight, idx, check_indices=False) for x, idx in layers]

    def multiply() -> None:
        for _ in range(round(pairs / len(block))):
            torch.mm(block, matrix, out=out)

    def multiply_arrays() -> None:
        left, right, into = block.numpy(), matrix.numpy(), out.numpy()
        for _ in range(round(pairs / len(block))):
            np.matmul(left, right, out=into)

    def agree(mine: Any, _: None) -> None:
        x, idx = layers[0]
        close(mine[0][:999], pointkit.group_points(x, idx[:999]).flatten(1) @ weight.flatten(1).T)

    return Race(convolve, {"dense `torch.mm`": multiply, "dense NumPy": multiply_arrays}, agree)


ROWS = [
    Row("kernel_map", "SECOND's eight maps on KITTI, one thread", 5, maps),
    Row(
        "sparse_conv",
        "its twelve layers with their maps, one thread",
        2,
        partial(whole_backbone, False),
    ),
    Row("sparse_conv", "the same, forward and backward", 2, partial(whole_backbone, True)),
    Row(
        "sparse_conv",
        "its layers of 64 channels, maps given",
        0.6,
        partial(beside_mm, 64, 64, [4, 4, 5, 6, 6]),
    ),
]
UNUSUAL_ROWS = [
    Row("sparse_conv", f"{a} to {b} channels", None, partial(beside_mm, a, b, [6]))
    for a, b in [(4, 16), (5, 5), (67, 67), (256, 256)]
]
