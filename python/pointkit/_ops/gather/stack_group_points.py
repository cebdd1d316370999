from pointkit._calls.derivatives import Derivative, Gradient, multilinear
from pointkit._calls.description import TorchRules
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array, Counts, Indices
from pointkit._calls.vmap import AsClouds, as_queries

_stack_group_points = Operator("stack_group_points")
_stack_group_points_grad = Operator("stack_group_points_grad")


def stack_group_points(
    features: Array,
    features_batch_cnt: Counts,
    indices: Indices,
    indices_batch_cnt: Counts,
    *,
    check_indices: bool | None = None,
) -> Array:
    """Gather each centre's neighbours: `y[m, c, s] = features[start + indices[m, s], c]`.

    Args:
        features: (N, C) floats, the clouds stacked. `start` is the first row of centre m's cloud.
        features_batch_cnt: (B,) rows of `features` per cloud.
        indices: (M, S) int32 or int64, relative to the cloud; -1 gathers zeros.
        indices_batch_cnt: (B,) rows of `indices` per cloud.
        check_indices: whether any other index out of range raises `IndexError` or counts as -1.

    Returns:
        (M, C, S), in the dtype of `features`.
    """
    return _stack_group_points(
        features, features_batch_cnt, indices, indices_batch_cnt, check_indices
    )[0]


def stack_group_points_grad(
    grad_y: Array,
    features_batch_cnt: Counts,
    indices: Indices,
    indices_batch_cnt: Counts,
    feature_rows: int,
    *,
    check_indices: bool | None = None,
) -> Array:
    """The gradient of `stack_group_points`, added in the order of `indices`.

    Args:
        grad_y: (M, C, S) floats.
        feature_rows: N.

    Returns:
        (N, C), in the dtype of `grad_y`.
    """
    layout = features_batch_cnt, indices, indices_batch_cnt, check_indices
    return _stack_group_points_grad(grad_y, *layout, feature_rows)[0]


_GRADIENT = Gradient(
    _stack_group_points_grad, "features", "grad_y", multilinear(_stack_group_points, "features")
)
_stack_group_points.torch = TorchRules(
    Derivative(_GRADIENT, "y", given=lambda call: {"feature_rows": call.features.shape[0]}),
    vmap=[as_queries("indices", counts="indices_batch_cnt"), AsClouds("indices")],
)
_stack_group_points_grad.torch = TorchRules(
    _GRADIENT,
    vmap=[
        AsClouds(
            "indices", 2, lambda call, examples, _: {"feature_rows": call.feature_rows * examples}
        )
    ],
)
