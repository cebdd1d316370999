"""How the distances to matched points, and the Chamfer loss of them, change as the clouds move."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pointkit._calls.torch_derivatives import Call, Move, at_the_moves
from pointkit._ops.gather.gradients import _gather_points_grad
from pointkit._ops.gather.group_points import _gather_points
from pointkit._ops.gather.torch_slots import Slots
from pointkit._ops.search.chamfer import DIRECTIONS, REDUCTIONS, _chamfer_distance_grad


class Distances:
    """From each query to the points in its slots of `idx`, (..., M, k)."""

    def __init__(self, query: Tensor, points: Tensor, idx: Tensor, *counts: Any) -> None:
        self.slots = Slots(query, points, idx, *counts)
        self.offsets = self.slots.offsets(query, points)

    def change(self, query: Move, points: Move, norm: int = 2) -> Tensor:
        slopes = 2 * self.offsets if norm == 2 else self.offsets.sign()
        return (slopes * self.slots.offsets(query, points)).sum(-1)


def both_ways(call: Call, x: Tensor, y: Tensor) -> tuple[Distances, Distances]:
    return (
        Distances(x, y, call.idx1.unsqueeze(-1), call.x_counts, call.y_counts),
        Distances(y, x, call.idx2.unsqueeze(-1), call.y_counts, call.x_counts),
    )


class _Side:
    """Between the points of `x` or `y` and their pairs.

    It is a gather from one row for each pair, which reads counts as the search did, wherever they
    are.
    """

    def __init__(self, cloud: Tensor, counts: Tensor | None) -> None:
        self.pairs = cloud.shape[:-2] if counts is None else counts.shape
        self.table = (*self.pairs, 1, 1)[: cloud.ndim]
        is_stacked = cloud.ndim == 2 and counts is not None
        rows = torch.ones_like(counts) if counts is not None and is_stacked else None
        first = cloud.new_zeros(cloud.shape[:-1], dtype=torch.int32)
        self.layout = first, counts, rows, False, False
        self.sizes = self.total(torch.ones_like(first))

    def total(self, of_points: Tensor) -> Tensor:
        column = of_points.double().unsqueeze(-1)
        sums: Tensor = _gather_points_grad.run(column, *self.layout, self.table[-2])[0]
        return sums.reshape(self.pairs)

    def spread(self, of_pairs: Tensor) -> Tensor:
        column: Tensor = _gather_points.run(of_pairs.reshape(self.table), *self.layout)[0]
        return column[..., 0]


def have_both_sides(call: Call) -> Tensor:
    return _Side(call.x, call.x_counts).sizes * _Side(call.y, call.y_counts).sizes > 0


def _shares(call: Call) -> list[tuple[_Side, Tensor]]:
    """Each side, and for each pair the weight of one of its points in the loss."""
    sides = _Side(call.x, call.x_counts), _Side(call.y, call.y_counts)
    counted = (sides[0].sizes * sides[1].sizes > 0).double()
    if REDUCTIONS[call.reduction] == "mean":
        counted = counted / counted.sum().clamp(min=1)
    if DIRECTIONS[call.directions] == "mean":
        counted = counted / 2
    return [(side, counted / side.sizes.clamp(min=1)) for side in sides]


def _root_slopes(distances: Distances) -> Tensor:
    """The derivative of the square root, which counts as 0 at 0."""
    squares = distances.offsets.square().sum((-2, -1))
    return (squares.where(squares > 0, 1).rsqrt() / 2).where(squares > 0, 0)


def loss_tangent(call: Call, x: Move, y: Move) -> list[Tensor]:
    terms = []
    ways = zip(
        _shares(call),
        both_ways(call, call.x, call.y),
        [(x, y), (y, x)],
        (call.dist1, call.dist2),
        strict=True,
    )
    for (side, share), distances, moves, dist in ways:
        is_lost = dist.isnan() & (side.spread(share) > 0)
        change = distances.change(*moves)[..., 0].masked_fill(is_lost, torch.nan)
        terms.append(
            share * side.total(change if call.squared else change * _root_slopes(distances))
        )
    losses = terms[0] + terms[1]
    return [losses if REDUCTIONS[call.reduction] == "none" else losses.sum()]


_distance_gradient = at_the_moves(_chamfer_distance_grad, "xyz1 xyz2", norm=2)


def loss_curvature(call: Call, x: Move, y: Move) -> Sequence[Tensor]:
    """The loss's gradient is the distances', with seeds that for plain distances move as well."""

    def gradient(seeds: Sequence[Tensor], *clouds: Move) -> Sequence[Tensor]:
        named = {"xyz1": call.x, "xyz2": call.y, "grad_dist1": seeds[0], "grad_dist2": seeds[1]}
        return _distance_gradient(Call(**vars(call), **named), *clouds)

    dtype = call.grad_loss.dtype
    weights = [side.spread(share * call.grad_loss).to(dtype) for side, share in _shares(call)]
    if call.squared:
        return gradient(weights, x, y)
    seeds, seed_changes = [], []
    ways = zip(weights, both_ways(call, call.x, call.y), [(x, y), (y, x)], strict=True)
    for weight, distances, moves in ways:
        slopes = _root_slopes(distances)
        seeds.append(weight * slopes)
        seed_changes.append(seeds[-1] * (-2 * slopes * distances.change(*moves)[..., 0]) * slopes)
    terms = zip(gradient(seeds, x, y), gradient(seed_changes, call.x, call.y), strict=True)
    return [first + second for first, second in terms]
