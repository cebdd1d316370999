"""Offsets from queries to their neighbours, of which several derivatives are made."""

from typing import Any

from pointkit._calls.derivatives import Tangent
from pointkit._calls.types import Tensor, torch
from pointkit._ops.gather.group_points import _group_points


class Slots:
    """The slots of `idx`, (..., M, k). Those of padding or without a point have no offset."""

    def __init__(self, query: Tensor, points: Tensor, idx: Tensor, *counts: Any) -> None:
        self.layout = idx, *counts, False, False
        self.dtype = torch.promote_types(
            torch.promote_types(query.dtype, points.dtype), torch.float
        )
        self.is_hit = self._gather(points.new_ones((*points.shape[:-1], 1))) > 0

    def _gather(self, points: Tensor) -> Tensor:
        gathered: Tensor = _group_points.run(points, *self.layout)[0]
        return gathered

    def offsets(self, query: Tangent, points: Tangent) -> Tensor:
        """(..., M, k, D), in the distances' dtype. One of the two may be None, for zeros."""
        ends = 0 if points is None else self._gather(points).to(self.dtype)
        starts = 0 if query is None else query.to(self.dtype).unsqueeze(-2)
        return torch.where(self.is_hit, ends - starts, 0)
