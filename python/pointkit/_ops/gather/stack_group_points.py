from pointkit._calls.arguments import index_check, size
from pointkit._calls.description import Array, Counts, Indices, Outputs
from pointkit._calls.operator import operator


@operator("y")
def _stack_group_points(
    features: Array,
    features_batch_cnt: Counts,
    indices: Indices,
    indices_batch_cnt: Counts,
    check_indices: bool | None,
) -> Outputs:
    return [((*indices.shape[:1], *features.shape[1:2], *indices.shape[1:2]), features.dtype)]


@operator("grad_features")
def _stack_group_points_grad(
    grad_y: Array,
    features_batch_cnt: Counts,
    indices: Indices,
    indices_batch_cnt: Counts,
    check_indices: bool | None,
    feature_rows: int,
) -> Outputs:
    return [((feature_rows, *grad_y.shape[1:2]), grad_y.dtype)]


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
    check = index_check("stack_group_points", check_indices)
    return _stack_group_points.run(features, features_batch_cnt, indices, indices_batch_cnt, check)[
        0
    ]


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
    name = "stack_group_points_grad"
    return _stack_group_points_grad.run(
        grad_y,
        features_batch_cnt,
        indices,
        indices_batch_cnt,
        index_check(name, check_indices),
        size(name, "feature_rows", feature_rows),
    )[0]
