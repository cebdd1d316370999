#pragma once

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// Gathers each centre's neighbours: y[m, c, s] = features[start of m's cloud + indices[m, s], c].
///
/// @param features           (N, C) floats, the clouds stacked
/// @param features_batch_cnt (B,) rows of `features` per cloud, int32 or int64
/// @param indices            (M, S) int32 or int64, relative to the cloud; -1 gathers zeros
/// @param indices_batch_cnt  (B,) rows of `indices` per cloud, int32 or int64
/// @param y                  (M, C, S), the dtype of `features`
void stack_group_points(const ConstView& features, const ConstView& features_batch_cnt,
                        const ConstView& indices, const ConstView& indices_batch_cnt, const View& y,
                        const Context& context = {});

/// The gradient of stack_group_points, added in the order of `indices`.
///
/// @param grad_y        (M, C, S) floats
/// @param grad_features (N, C), the dtype of `grad_y`
void stack_group_points_grad(const ConstView& grad_y, const ConstView& features_batch_cnt,
                             const ConstView& indices, const ConstView& indices_batch_cnt,
                             const View& grad_features, const Context& context = {});

}  // namespace pointkit
