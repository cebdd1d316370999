"""In place of pyg_lib. Importing this defines its point operators in `torch.ops.pyg`."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from pointkit.compat._hook.loaders import uncovered
from pointkit.compat._shared import graphs as _graphs
from pointkit.compat._shared.errors import speaks_as

_LIBRARY = torch.library.Library("pyg", "FRAGMENT")
_PAIR = "Tensor x, Tensor y, Tensor? ptr_x=None, Tensor? ptr_y=None"


def _define(parameters: str, shape: Callable[..., Any]) -> Callable[[Callable[..., Tensor]], Any]:
    """`shape` gives the result's from the first argument, for torch.compile."""

    def decorate(function: Callable[..., Tensor]) -> Any:
        name = function.__name__
        _LIBRARY.define(f"{name}({parameters}) -> Tensor")
        _LIBRARY.impl(name, function, "CompositeExplicitAutograd")
        torch.library.register_fake(
            f"pyg::{name}",
            lambda first, *_, **__: first.new_empty(shape(first), dtype=torch.long),
            lib=_LIBRARY,
        )
        return getattr(torch.ops.pyg, name)

    return decorate


def _some() -> Any:
    return torch.library.get_ctx().new_dynamic_size()


def _counts(ptr_x: Tensor | None, ptr_y: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
    given = [ptr for ptr in (ptr_x, ptr_y) if ptr is not None]
    if len(given) == 1 and len(given[0]) > 2:
        raise ValueError("pyg: several clouds need both ptr_x and ptr_y")
    return None if ptr_x is None else ptr_x.diff(), None if ptr_y is None else ptr_y.diff()


_NAMES = {"points": "x", "query": "y", "point_counts": "ptr_x", "query_counts": "ptr_y"}


@_define("Tensor src, Tensor ptr, float ratio=0.5, bool random_start=True", lambda _: [_some()])
@speaks_as(points="src", counts="ptr")
def fps(src: Tensor, ptr: Tensor, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    return _graphs.sample_share(src, ptr.diff(), ratio, random_start)


@_define(f"{_PAIR}, int k=1, bool cosine=False, int num_workers=1", lambda _: [2, _some()])
@speaks_as(**_NAMES)
def knn(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    k: int = 1,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    return _graphs.knn_edges(x, y, *_counts(ptr_x, ptr_y), k, cosine)


@_define(
    f"{_PAIR}, float r=1.0, int max_num_neighbors=32, int num_workers=1, "
    "bool ignore_same_index=False",
    lambda _: [2, _some()],
)
@speaks_as(radius="r", k="max_num_neighbors", **_NAMES)
def radius(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    r: float = 1.0,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    counts = _counts(ptr_x, ptr_y)
    return _graphs.radius_edges(x, y, *counts, r, max_num_neighbors, ignore_same_index)


@_define(_PAIR, lambda x: x.shape[:1])
@speaks_as(query="x", points="y", query_counts="ptr_x", point_counts="ptr_y")
def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    return _graphs.nearest(x, y, *_counts(ptr_x, ptr_y))


grid_cluster = _define(
    "Tensor pos, Tensor size, Tensor? start=None, Tensor? end=None", lambda pos: pos.shape[:1]
)(_graphs.grid_cluster)


def _knn_with_k_first(
    x: Tensor,
    y: Tensor,
    k: int = 1,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
) -> Any:
    return knn(x, y, ptr_x, ptr_y, k, cosine)


def _radius_with_r_first(
    x: Tensor,
    y: Tensor,
    r: float = 1.0,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Any:
    return radius(x, y, ptr_x, ptr_y, r, max_num_neighbors, num_workers, ignore_same_index)


# PyTorch Geometric reads this signature when it is imported.
_SAMPLER = SimpleNamespace(neighbor_sample=uncovered("pyg_lib.sampler", "neighbor_sample"))
package = SimpleNamespace(__version__="0.6.0", sampler=_SAMPLER)
ops = SimpleNamespace(
    fps=fps,
    grid_cluster=grid_cluster,
    knn=_knn_with_k_first,
    nearest=nearest,
    radius=_radius_with_r_first,
)
