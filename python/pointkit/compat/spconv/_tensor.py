import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import pointkit

_ATTRIBUTES = (
    "_features",
    "indices",
    "spatial_shape",
    "batch_size",
    "indice_dict",
    "grid",
    "voxel_num",
    "benchmark",
)


class SparseConvTensor:
    """Features (N, C) at the sites `indices` (N, 1 + D): a sample's number, and a cell.

    `indice_dict` holds the maps that layers with an `indice_key` have made. The arguments after it
    are hints to spconv, and change nothing.
    """

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[int],
        batch_size: int,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[str, Any] | None = None,
        benchmark: bool = False,
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: Any = None,
    ) -> None:
        if features.ndim != 2 or indices.ndim != 2 or indices.shape[1] != 1 + len(spatial_shape):
            raise ValueError(
                f"SparseConvTensor: features must be (N, C) and "
                f"indices (N, {1 + len(spatial_shape)})"
                f" for this spatial_shape, but they are {tuple(features.shape)} and "
                f"{tuple(indices.shape)}"
            )
        if indices.dtype not in (torch.int32, torch.int64):
            raise TypeError(
                f"SparseConvTensor: indices must be int32 or int64, but is {indices.dtype}"
            )
        self._features, self.indices, self.batch_size = features, indices, batch_size
        self.spatial_shape = [int(extent) for extent in spatial_shape]
        self.indice_dict = {} if indice_dict is None else indice_dict
        self.grid, self.voxel_num, self.benchmark = grid, voxel_num, benchmark

    @classmethod
    def from_dense(cls, x: Tensor) -> "SparseConvTensor":
        """The cells of `x` (B, *spatial_shape, C) that are not all zeros."""
        is_site = (x != 0).any(-1)
        return cls(x[is_site], is_site.nonzero().int(), x.shape[1:-1], len(x))

    @property
    def features(self) -> Tensor:
        return self._features

    @features.setter
    def features(self, _: Tensor) -> None:
        raise ValueError("SparseConvTensor: features cannot be set; use x = x.replace_feature(...)")

    @property
    def spatial_size(self) -> int:
        return math.prod(self.spatial_shape)

    def shadow_copy(self) -> "SparseConvTensor":
        # Not copy.copy, which torch.compile traces only in recent versions.
        copy = object.__new__(type(self))
        for name in _ATTRIBUTES:
            setattr(copy, name, getattr(self, name))
        return copy

    def replace_feature(self, feature: Tensor) -> "SparseConvTensor":
        replaced = self.shadow_copy()
        replaced._features = feature
        return replaced

    def find_indice_pair(self, key: str | None) -> Any:
        return None if key is None else self.indice_dict.get(key)

    def dense(self, channels_first: bool = True) -> Tensor:
        """(B, C, *spatial_shape), or with the channels last."""
        batch, channels = int(self.batch_size), self.features.shape[1]
        sample, *cell = self.indices.long().unbind(1)
        if channels_first:
            grid = self.features.new_zeros(batch, channels, *self.spatial_shape)
            grid.movedim(1, -1)[(sample, *cell)] = self.features
        else:
            grid = self.features.new_zeros(batch, *self.spatial_shape, channels)
            grid[(sample, *cell)] = self.features
        return grid

    def minus(self) -> "SparseConvTensor":
        return self.replace_feature(-self.features)

    def __add__(self, other: "SparseConvTensor | Tensor") -> "SparseConvTensor":
        if isinstance(other, SparseConvTensor):
            other = aligned_features("SparseConvTensor", [self, other])[1]
        return self.replace_feature(self.features + other)

    __radd__ = __add__

    def __repr__(self) -> str:
        return f"SparseConvTensor[shape={self.features.shape}]"


def have_same_sites(a: Tensor, b: Tensor) -> bool:
    """Compiled code cannot look at the values, and compares only the shapes."""
    return a is b or (
        a.shape == b.shape and (torch.compiler.is_compiling() or bool((a == b).all()))
    )


def aligned_features(layer: str, tensors: Sequence[SparseConvTensor]) -> list[Tensor]:
    first = tensors[0]
    for x in tensors[1:]:
        if x.spatial_shape != first.spatial_shape or not have_same_sites(x.indices, first.indices):
            raise ValueError(
                f"{layer}: all tensors must have the same sites and spatial_shape; "
                "spconv.pytorch.functional.sparse_add adds those with other sites"
            )
    return [x.features for x in tensors]


def sparse_add(*tens: SparseConvTensor) -> SparseConvTensor:
    """The sum on the union of the sites, which come sorted.

    If one tensor has all of them, the sum has its order and its maps, so that an inverse
    convolution can follow.
    """
    if len({(x.batch_size, x.features.shape[1], *x.spatial_shape) for x in tens}) != 1:
        raise ValueError(
            "sparse_add: all tensors must have one batch_size, spatial_shape and width"
        )
    largest = max(tens, key=lambda x: len(x.indices))
    ordered = sorted(tens, key=lambda x: x is not largest)
    sites, sums, inverse = pointkit.coalesce(
        torch.cat([x.indices for x in ordered]),
        torch.cat([x.features for x in ordered]),
        index_dtype=largest.indices.dtype,
    )
    own = inverse[: len(largest.indices)]
    if len(sites) == len(own) == len(pointkit.unique(own).values):
        return largest.replace_feature(pointkit.gather_points(sums, own))
    return SparseConvTensor(sums, sites, largest.spatial_shape, largest.batch_size)
