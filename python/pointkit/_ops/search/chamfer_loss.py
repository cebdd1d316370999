from typing import Literal

import numpy as np

from pointkit._calls.derivatives import Derivative, Gradient
from pointkit._calls.description import TorchRules
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, OptionalArray, OptionalCounts, is_tensor
from pointkit._ops.search.chamfer import ChamferGradients
from pointkit._ops.search.chamfer_loss_rules import by_pairs, loss_hvp, loss_jvp
from pointkit._ops.search.index import Index, searched

_chamfer_loss = Operator("chamfer_loss")
_chamfer_loss_and_matches = Operator("chamfer_loss_and_matches")
_chamfer_loss_grad = Operator("chamfer_loss_grad")


def chamfer_loss(
    x: Array,
    y: Array | Index,
    *,
    squared: bool = True,
    directions: Literal["sum", "mean", "x_to_y"] = "sum",
    reduction: Literal["mean", "sum", "none"] = "mean",
    x_counts: OptionalCounts = None,
    y_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> Array:
    """The mean distance to the nearest point of the other cloud, in each direction, combined.

    The default is PyTorch3D's loss (CD-L2); `squared=False, directions="mean"` is PCN's (CD-L1).
    A pair with an empty side gives 0 and is left out of the batch mean.

    Args:
        x, y, x_counts, y_counts, check_indices: as for `chamfer_distance`.
        squared: whether to average squared distances or plain ones.
        directions: how the means from x to y and from y to x combine.
        reduction: how the pairs of a batch combine.

    Returns:
        A scalar in the distances' dtype, or (B,) for a batch with `reduction="none"`.
    """
    points, counts, key = searched("chamfer_loss", y, "y_counts", y_counts)
    (loss,) = _chamfer_loss(
        x, points, x_counts, counts, squared, directions, reduction, check_indices, key
    )
    return loss if is_tensor(loss) else loss[()]


def chamfer_loss_grad(
    x: Array,
    y: Array | Index,
    grad_loss: OptionalArray = None,
    *,
    squared: bool = True,
    directions: Literal["sum", "mean", "x_to_y"] = "sum",
    reduction: Literal["mean", "sum", "none"] = "mean",
    x_counts: OptionalCounts = None,
    y_counts: OptionalCounts = None,
    check_indices: bool | None = None,
) -> ChamferGradients:
    """The gradient of `chamfer_loss` with respect to both clouds. It searches them itself.

    Args:
        grad_loss: in the shape and dtype of the loss; by default ones.

    Returns:
        `grad_xyz1` for `x` and `grad_xyz2` for `y`. That of a point that is not finite is NaN.
    """
    name = "chamfer_loss_grad"
    points, counts, key = searched(name, y, "y_counts", y_counts)
    options = x_counts, counts, squared, directions, reduction
    loss, *matches = _chamfer_loss_and_matches.call_for(
        name, x, points, *options, check_indices, key
    )
    if grad_loss is None:
        grad_loss = loss.new_ones(loss.shape) if is_tensor(loss) else np.ones_like(loss)
    return ChamferGradients(
        *_chamfer_loss_grad(x, points, *matches, grad_loss, *options, False, True, True)
    )


_GRADIENT = Gradient(_chamfer_loss_grad, "x y", "grad_loss", loss_jvp, loss_hvp)
_chamfer_loss.torch = TorchRules(
    vmap=[by_pairs], differentiated_as=lambda *given: _chamfer_loss_and_matches.run(*given)[0]
)
_chamfer_loss_and_matches.torch = TorchRules(Derivative(_GRADIENT, "loss"), vmap=[by_pairs])
_chamfer_loss_grad.torch = TorchRules(_GRADIENT, vmap=[by_pairs])
