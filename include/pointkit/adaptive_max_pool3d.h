#pragma once

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// Pools each volume to the size of `values`, as PyTorch does.
///
/// The first of equal maxima wins; in a window with NaNs, the last NaN.
/// @param x       (N, C, D, H, W) or (C, D, H, W) floats
/// @param values  (..., Do, Ho, Wo), the dtype of `x`
/// @param indices the shape of `values`, int32 or int64: (d * H + h) * W + w
void adaptive_max_pool3d(const ConstView& x, const View& values, const View& indices,
                         const Context& context = {}, MemoryFormat x_format = MemoryFormat::packed);

/// The gradient of adaptive_max_pool3d. An index outside its own window is out of range.
///
/// @param grad_values (..., Do, Ho, Wo) floats
/// @param indices     the shape of `grad_values`, int32 or int64; -1 adds nothing
/// @param grad_x      (..., D, H, W), the dtype of `grad_values`
void adaptive_max_pool3d_grad(const ConstView& grad_values, const ConstView& indices,
                              const View& grad_x, const Context& context = {},
                              MemoryFormat grad_values_format = MemoryFormat::packed);

}  // namespace pointkit
