"""Kernel maps as spconv has them: shared by key, and with its ways for duplicate sites."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

import pointkit
from pointkit.compat.spconv._tensor import SparseConvTensor, have_same_sites


def per_axis(layer: str, name: str, value: Any, ndim: int) -> list[int]:
    values = list(value) if hasattr(value, "__len__") else [value] * ndim
    if len(values) != ndim:
        raise ValueError(f"{layer}: {name} must be one int or {ndim}, but is {value!r}")
    least = 0 if name.endswith("padding") else 1
    if any(item != int(item) or item < least for item in values):
        raise ValueError(f"{layer}: {name} must be whole and at least {least}, but is {value!r}")
    return [int(item) for item in values]


@dataclass(frozen=True)
class Kernel:
    kernel_size: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    output_padding: list[int]
    submanifold: bool = False
    transposed: bool = False

    def output_shape(self, shape: list[int]) -> list[int]:
        if self.submanifold:
            return shape
        axes = zip(
            shape,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.output_padding,
            strict=True,
        )
        if self.transposed:  # spconv leaves out the dilation
            return [(n - 1) * s - 2 * p + k + extra for n, k, s, p, _, extra in axes]
        return [(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d, _ in axes]

    def map(self, sites: Tensor, **options: Any) -> pointkit.KernelMap:
        """A submanifold layer ignores its stride and padding."""
        if not self.submanifold:
            options |= {
                "stride": self.stride,
                "padding": self.padding,
                "transposed": self.transposed,
            }
        if self.transposed and "output_coords" not in options:
            options["output_padding"] = self.output_padding
        return pointkit.kernel_map(
            sites,
            self.kernel_size,
            dilation=self.dilation,
            submanifold=self.submanifold,
            index_dtype=sites.dtype,
            **options,
        )


class SiteMap:
    """One kernel on one set of sites."""

    def __init__(self, kernel: Kernel, x: SparseConvTensor) -> None:
        self.kernel, self.indices, self.spatial_shape = kernel, x.indices, x.spatial_shape
        self.out_spatial_shape = kernel.output_shape(x.spatial_shape)
        self.first_twins: Tensor | None = None
        self._inverse_idx: Tensor | None = None
        sites, idx = self._map(x.spatial_shape)
        if kernel.transposed and max(kernel.dilation) > 1:
            is_inside = (sites[:, 1:] < sites.new_tensor(self.out_spatial_shape)).all(1)
            sites, idx = sites[is_inside], idx[is_inside]
        self.out_indices = x.indices if kernel.submanifold else sites
        self.idx = idx

    def _map(self, shape: list[int]) -> tuple[Tensor, Tensor]:
        """spconv takes duplicate sites, and those outside the grid. Other faults raise again."""
        if not torch.compiler.is_compiling():  # compiled code cannot catch an operator's error
            with suppress(IndexError, ValueError):
                return self.kernel.map(self.indices, shape=shape, check_indices=True)
        found = pointkit.unique(self.indices)
        self.first_twins = found.first[found.inverse]
        if self.kernel.submanifold:
            return self.indices, self._mirrored_pairs(shape)
        sites, idx = self.kernel.map(self.indices, shape=shape, check_indices=False)
        return sites, self._of_merged_twins(idx)

    def _of_merged_twins(self, idx: Tensor) -> Tensor:
        """Points at the second half of `rows_to_read`, where duplicate sites are added up."""
        return torch.where(idx < 0, idx, idx + self.indices.shape[0])

    def _mirrored_pairs(self, shape: list[int]) -> Tensor:
        """A submanifold map as spconv's CPU code makes it.

        That files each row under the number of its cell, which for a site outside the grid is the
        number of another cell. Each row looks up the kernel positions after the centre, and finds
        the first row filed there. The positions before the centre get those pairs, mirrored.
        """
        filed, carry = list(self.indices.unbind(1)), self.indices.new_zeros(())
        for axis in range(len(shape), 0, -1):
            cell = filed[axis] + carry
            filed[axis], carry = cell % shape[axis - 1], cell // shape[axis - 1]
        cells = torch.stack([filed[0] + carry, *filed[1:]], 1)
        kernel = self.kernel
        reach = [k // 2 * d for k, d in zip(kernel.kernel_size, kernel.dilation, strict=True)]
        centred = replace(kernel, submanifold=False, stride=[1] * len(shape), padding=reach)
        after = centred.map(cells, output_coords=self.indices, check_indices=False).idx
        before = centred.map(self.indices, output_coords=cells, check_indices=False).idx
        rows = torch.arange(cells.shape[0], dtype=after.dtype, device=after.device)[:, None]
        found, centre = pointkit.unique(cells), after.shape[1] // 2
        is_first = found.first[found.inverse, None] == rows
        mirrored = self._of_merged_twins(before[:, :centre]).where(is_first, -1)
        return torch.cat([mirrored, rows, after[:, centre + 1 :]], 1)

    def rows_to_read(self, features: Tensor, reduce: Any = "sum") -> Tensor:
        if self.first_twins is None:
            return features
        merged: Any = pointkit.scatter(features, self.first_twins, len(features), reduce=reduce)
        return torch.cat([features, merged.to(features.dtype)])

    def inverse_idx(self) -> Tensor:
        if self._inverse_idx is None:
            inverse = replace(self.kernel, transposed=not self.kernel.transposed)
            self._inverse_idx = inverse.map(
                self.out_indices, output_coords=self.indices, check_indices=False
            ).idx
        return self._inverse_idx


def _require_same(layer: str, key: str | None, **pairs: tuple[Any, Any]) -> None:
    for name, (kept, given) in pairs.items():
        if isinstance(kept, Tensor):
            if not have_same_sites(kept, given):
                raise ValueError(
                    f"{layer}: the map of indice_key {key!r} is for other sites: "
                    f"{len(kept)} there, and {len(given)} here"
                )
        elif list(kept) != list(given):
            raise ValueError(
                f"{layer}: the map of indice_key {key!r} has the {name} {kept}, "
                f"but here it is {given}"
            )


def map_for(layer: str, key: str | None, kernel: Kernel, x: SparseConvTensor) -> SiteMap:
    """The one under `key`, which only submanifold layers may share, or a new one."""
    kept: SiteMap | None = x.find_indice_pair(key)
    if kept is None:
        return SiteMap(kernel, x)
    if not (kernel.submanifold and kept.kernel.submanifold):
        raise ValueError(
            f"{layer}: indice_key {key!r} is taken; only submanifold layers share a map"
        )
    _require_same(
        layer,
        key,
        kernel_size=(kept.kernel.kernel_size, kernel.kernel_size),
        dilation=(kept.kernel.dilation, kernel.dilation),
        spatial_shape=(kept.spatial_shape, x.spatial_shape),
        sites=(kept.indices, x.indices),
    )
    return kept


def map_to_invert(
    layer: str, key: str | None, kernel_size: list[int], x: SparseConvTensor
) -> SiteMap:
    kept: SiteMap | None = x.find_indice_pair(key)
    if kept is None or kept.kernel.submanifold:
        raise ValueError(
            f"{layer}: no strided or pooling layer before it has the indice_key {key!r}"
        )
    _require_same(
        layer,
        key,
        kernel_size=(kept.kernel.kernel_size, kernel_size),
        spatial_shape=(kept.out_spatial_shape, x.spatial_shape),
        sites=(kept.out_indices, x.indices),
    )
    return kept


def moved(
    x: SparseConvTensor, features: Tensor, sites: SiteMap, key: str | None
) -> SparseConvTensor:
    """A layer's result. Its input does not get the new map."""
    y = x.replace_feature(features)
    y.indices, y.spatial_shape = sites.out_indices, sites.out_spatial_shape
    y.indice_dict = x.indice_dict | ({} if key is None else {key: sites})
    return y
