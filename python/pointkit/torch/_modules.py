from collections.abc import Sequence
from typing import Any, Literal

from torch import Tensor, nn

from pointkit._ops.pooling.adaptive_max_pool3d import adaptive_max_pool3d
from pointkit._ops.search.chamfer_loss import chamfer_loss


class ChamferLoss(nn.Module):
    """`pointkit.chamfer_loss` as a module."""

    def __init__(
        self,
        *,
        squared: bool = True,
        directions: Literal["sum", "mean", "x_to_y"] = "sum",
        reduction: Literal["mean", "sum", "none"] = "mean",
    ) -> None:
        super().__init__()
        self.squared = squared
        self.directions = directions
        self.reduction = reduction

    def forward(self, x: Tensor, y: Tensor, x_counts: Any = None, y_counts: Any = None) -> Tensor:
        loss: Tensor = chamfer_loss(
            x,
            y,
            squared=self.squared,
            directions=self.directions,
            reduction=self.reduction,
            x_counts=x_counts,
            y_counts=y_counts,
        )
        return loss

    def extra_repr(self) -> str:
        return (
            f"squared={self.squared}, directions={self.directions!r}, reduction={self.reduction!r}"
        )


class AdaptiveMaxPool3d(nn.Module):
    """A replacement for `torch.nn.AdaptiveMaxPool3d`, with the same values and indices."""

    def __init__(
        self, output_size: int | Sequence[int | None], return_indices: bool = False
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        values, indices = adaptive_max_pool3d(input, self.output_size)
        return (values, indices) if self.return_indices else values

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"
