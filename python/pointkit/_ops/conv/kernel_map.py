from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pointkit._calls.arguments import flag, index_check, index_dtype_name, is_sequence, size
from pointkit._calls.description import DTYPES, Array, FoundSize, Indices, OptionalIndices, Outputs
from pointkit._calls.operator import operator

PerAxis: TypeAlias = int | Sequence[int]

_LARGEST_KERNEL = 2**20  # as in the core, which refuses more


class KernelMap(NamedTuple):
    coords: Array
    idx: Array


def _map(rows: Sequence[int], coords: Indices, kernel_size: list[int], index_dtype: str) -> Outputs:
    columns = sum(coords.shape[1:2])
    volume = 1
    for extent in kernel_size * (min(columns - 1, 4) if len(kernel_size) == 1 else 1):
        volume *= extent
    dtype = DTYPES[index_dtype]
    return [((*rows, columns), dtype), ((*rows, volume if volume <= _LARGEST_KERNEL else 0), dtype)]


@operator("new_coords idx")
def _kernel_map(
    coords: Indices,
    output_coords: OptionalIndices,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    output_padding: list[int],
    shape: list[int] | None,
    submanifold: bool,
    transposed: bool,
    index_dtype: str,
    check_indices: bool | None,
    sites: FoundSize,
) -> Outputs:
    return _map((sites,), coords, kernel_size, index_dtype)


# Apart from the above, so that torch.compile knows how many rows these maps have.
@operator("new_coords idx", name="kernel_map")
def _kernel_map_at(
    coords: Indices,
    output_coords: OptionalIndices,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    output_padding: list[int],
    shape: list[int] | None,
    submanifold: bool,
    transposed: bool,
    index_dtype: str,
    check_indices: bool | None,
) -> Outputs:
    sites = coords if output_coords is None else output_coords
    return _map(sites.shape[:1], coords, kernel_size, index_dtype)


def _per_axis(name: str, value: Any) -> list[Any]:
    return [size("kernel_map", name, item) for item in (value if is_sequence(value) else [value])]


def kernel_map(
    coords: Indices,
    kernel_size: PerAxis,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    shape: PerAxis | None = None,
    submanifold: bool = False,
    transposed: bool = False,
    output_padding: PerAxis = 0,
    output_coords: OptionalIndices = None,
    index_dtype: Any = np.int64,
    check_indices: bool | None = None,
) -> KernelMap:
    """The sites of a sparse convolution's output, and the input row under each kernel position.

    Args:
        coords: (N, 1 + D) int32 or int64: each site's cloud number and cell, with D from 1 to 4.
        kernel_size, stride, padding, dilation, output_padding: as in PyTorch's dense convolution;
            one int, or one for each axis in the order of `coords`.
        shape: the input's grid, which bounds the output's. Without it neither has bounds.
        submanifold: keep the input's sites and their order. The kernel is odd and centred.
        transposed: make the map of a transposed convolution.
        output_coords: (M, 1 + D), the output's sites and their order. With `transposed`, that
            makes the inverse of the convolution that they went into.
        index_dtype: int64, or int32, which is faster.
        check_indices: whether two equal sites, or one outside `shape`, are an error. Unchecked,
            the first of equal sites is read, but a submanifold centre reads its own row.

    Returns:
        `coords` (M, 1 + D), ascending unless they were given; and `idx` (M, K), with the kernel's
        positions in row-major order, and -1 where there is no input.
    """
    name = "kernel_map"
    has_sites = flag(name, "submanifold", submanifold) or output_coords is not None
    return KernelMap(
        *(_kernel_map_at if has_sites else _kernel_map).run(
            coords,
            output_coords,
            _per_axis("kernel_size", kernel_size),
            _per_axis("stride", stride),
            _per_axis("padding", padding),
            _per_axis("dilation", dilation),
            _per_axis("output_padding", output_padding),
            None if shape is None else _per_axis("shape", shape),
            bool(submanifold),
            flag(name, "transposed", transposed),
            index_dtype_name(name, "index_dtype", index_dtype),
            index_check(name, check_indices),
        )
    )
