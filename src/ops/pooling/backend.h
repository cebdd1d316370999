#pragma once

#include "core/device.h"
#include "pointkit/context.h"

// Only the pooled arrays of the gradient may be empty.
namespace pointkit::backend {

template <Device>
void adaptive_max_pool3d(const ConstView& x, const View& values, const View& indices,
                         const Context& context);

template <Device>
void adaptive_max_pool3d_channels_last(const ConstView& x, const View& values, const View& indices,
                                       const Context& context);

/// @param all_inside whether each index is known to be -1 or inside its window
/// @param interleaved how many channels of `grad_values` take turns in memory; 1 if it is packed
template <Device>
void adaptive_max_pool3d_grad(const ConstView& grad_values, const ConstView& indices,
                              bool all_inside, std::int64_t interleaved, const View& grad_x,
                              const Context& context);

}  // namespace pointkit::backend
