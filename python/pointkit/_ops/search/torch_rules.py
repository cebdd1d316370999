"""How PyTorch sees these operators: their derivatives, vmap and autocast."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from pointkit._calls.torch_derivatives import (
    Call,
    Derivative,
    Formula,
    Gradient,
    Move,
    at_the_moves,
)
from pointkit._calls.torch_register import register, register_result
from pointkit._calls.torch_vmap import AsClouds, Examples, Form, Results, as_queries
from pointkit._ops.search.chamfer import (
    REDUCTIONS,
    ChamferDistance,
    ChamferGradients,
    _chamfer_distance,
    _chamfer_distance_grad,
    _chamfer_loss,
    _chamfer_loss_and_matches,
    _chamfer_loss_grad,
)
from pointkit._ops.search.farthest_point_sample import _farthest_point_sample
from pointkit._ops.search.index import NO_INDEX
from pointkit._ops.search.neighbours import (
    NeighbourGradients,
    Neighbours,
    _ball_query,
    _knn,
    _knn_grad,
)
from pointkit._ops.search.torch_distances import (
    Distances,
    both_ways,
    have_both_sides,
    loss_curvature,
    loss_tangent,
)


def _without_index(call: Call, *_: Any) -> dict[str, Any]:
    """An Index holds the clouds of one example."""
    return {"index_key": NO_INDEX} if hasattr(call, "index_key") else {}


def _if_squared(curvature: Formula, call: Call, *moves: Move) -> Sequence[Tensor]:
    return curvature(call, *moves) if call.norm == 2 else ()


def _neighbours_tangent(call: Call, query: Move, points: Move) -> list[Tensor]:
    distances = Distances(call.query, call.points, call.idx, call.query_counts, call.point_counts)
    return [distances.change(query, points, call.norm)]


_NEIGHBOURS = Gradient(
    _knn_grad,
    "query points",
    "grad_dist",
    _neighbours_tangent,
    partial(_if_squared, at_the_moves(_knn_grad, "query points")),
)
# A point that is not finite has no neighbour and so no term, but a gradient scaler must see it.
_SEARCH = Derivative(
    _NEIGHBOURS,
    "dist",
    given=lambda call: {"norm": getattr(call, "norm", 2)},
    lost=lambda call: {"query": call.dist[..., :1].isnan().any(-1, keepdim=True)},
)
for search in (_knn, _ball_query):
    register(search, _SEARCH, as_queries("query"), AsClouds("query", 2, _without_index))
register(
    _knn_grad,
    _NEIGHBOURS,
    as_queries("query idx grad_dist", unless="for_points"),
    AsClouds("query"),
)
register_result(Neighbours)
register_result(NeighbourGradients)


def _matches_tangent(call: Call, x: Move, y: Move) -> list[Tensor]:
    there, back = both_ways(call, call.xyz1, call.xyz2)
    return [there.change(x, y, call.norm)[..., 0], back.change(y, x, call.norm)[..., 0]]


_MATCHES = Gradient(
    _chamfer_distance_grad,
    "xyz1 xyz2",
    "grad_dist1 grad_dist2",
    _matches_tangent,
    partial(_if_squared, at_the_moves(_chamfer_distance_grad, "xyz1 xyz2")),
)
_PAIRS = AsClouds("x", 2, _without_index)
register(
    _chamfer_distance,
    Derivative(
        _MATCHES,
        "dist1 dist2",
        operands="x y",
        given=lambda call: {"xyz1": call.x, "xyz2": call.y},
        lost=lambda call: {"x": call.dist1.isnan()[..., None], "y": call.dist2.isnan()[..., None]},
    ),
    _PAIRS,
)
register(_chamfer_distance_grad, _MATCHES, AsClouds("xyz1"))
register_result(ChamferDistance)
register_result(ChamferGradients)


def _loss_by_pairs(examples: Examples) -> Results | None:
    """For the loss and its gradient. Each example's pairs are reduced apart, outside the call."""
    if examples.share_a_large_array():
        return None
    reduction = REDUCTIONS[examples.arguments["reduction"]]
    form = examples.form("x", 2)
    folded = _PAIRS.folded(examples) | {"reduction": REDUCTIONS.index("none")}
    if reduction == "none" or form == "single":
        return examples.split(examples.run(folded))
    pairs = examples.shape("x_counts" if form == "stacked" else "x")[0]
    counted = have_both_sides(Call(**examples.arguments | folded)).reshape(examples.size, pairs)
    divisors: Any = counted.sum(1).clamp(min=1) if reduction == "mean" else 1
    if "grad_loss" in folded:
        folded["grad_loss"] = (folded["grad_loss"] / divisors).repeat_interleave(pairs)
        return examples.split(examples.run(folded))
    losses, *matches = examples.run(folded)
    reduced = losses.reshape(examples.size, pairs).double().sum(1) / divisors
    return examples.split([reduced.to(losses.dtype), *matches])


_LOSS = Gradient(_chamfer_loss_grad, "x y", "grad_loss", loss_tangent, loss_curvature)
register(
    _chamfer_loss,
    None,
    _loss_by_pairs,
    differentiated_as=lambda *arguments: _chamfer_loss_and_matches.run(*arguments)[0],
)
register(_chamfer_loss_and_matches, Derivative(_LOSS, "loss"), _loss_by_pairs)
register(_chamfer_loss_grad, _LOSS, _loss_by_pairs)


def _for_more_clouds(call: Call, size: int, _: Form) -> dict[str, Any]:
    return {"each_k": list(call.each_k) * size, "each_start": list(call.each_start) * size}


register(_farthest_point_sample, None, AsClouds("points", 2, _for_more_clouds))
