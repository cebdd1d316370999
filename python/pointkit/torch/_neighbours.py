from typing import Any

import torch
from torch import Tensor

from pointkit._neighbours import Neighbours, _ball_query, _knn, _knn_grad
from pointkit.torch._register import Gradients, register, register_result

_CLOUDS = "query points query_counts point_counts"


def _not_finite(dist: Tensor, _idx: Tensor) -> dict[str, Tensor]:
    return {"lost": dist[..., :1].isnan().any(-1, keepdim=True)}


def _backward(saved: Any, grad: Tensor) -> Gradients:
    clouds = [getattr(saved, name) for name in _CLOUDS.split()]
    wanted = "query" in saved.wants, "points" in saved.wants
    for_query, for_points = _knn_grad.run(
        *clouds, saved.idx, grad, getattr(saved, "norm", 2), False, *wanted
    )
    if wanted[0]:
        for_query.masked_fill_(saved.lost, torch.nan)
    return {"query": for_query, "points": for_points}


for search in (_knn, _ball_query):
    register(search, "dist idx", backward=_backward, saves=f"{_CLOUDS} idx", derive=_not_finite)
register(_knn_grad, "grad_query grad_points", through="grad_query grad_points")
register_result(Neighbours)
