"""How the distances to matched points change as the clouds move."""

from typing import Any

from pointkit._calls.derivatives import Call, Formula, Tangent, gradient_at_tangents
from pointkit._calls.operator import Operator
from pointkit._calls.types import Tensor
from pointkit._ops.gather.slots import Slots


class Distances:
    """From each query to the points in its slots of `idx`, (..., M, k)."""

    def __init__(self, query: Tensor, points: Tensor, idx: Tensor, *counts: Any) -> None:
        self.slots = Slots(query, points, idx, *counts)
        self.offsets = self.slots.offsets(query, points)

    def change(self, query: Tangent, points: Tangent, norm: int = 2) -> Tensor:
        slopes = 2 * self.offsets if norm == 2 else self.offsets.sign()
        return (slopes * self.slots.offsets(query, points)).sum(-1)


def both_ways(call: Call, x: Tensor, y: Tensor) -> tuple[Distances, Distances]:
    return (
        Distances(x, y, call.idx1.unsqueeze(-1), call.x_counts, call.y_counts),
        Distances(y, x, call.idx2.unsqueeze(-1), call.y_counts, call.x_counts),
    )


def gradient_if_squared(gradient: Operator, operands: str) -> Formula:
    """The hvp of distances: that of the Manhattan distance is zero."""
    hvp = gradient_at_tangents(gradient, operands)
    return lambda call, *tangents: hvp(call, *tangents) if call.norm == 2 else ()
