#pragma once

#include <cstdint>
#include <optional>

#include "pointkit/context.h"
#include "pointkit/view.h"

// Only the pooled arrays of the gradient may be empty.
namespace pointkit::cpu {

void adaptive_max_pool3d(const ConstView& x, const View& values, const View& indices,
                         const Context& context);

/// The first position whose index is neither -1 nor in its own window of `x`.
std::optional<std::int64_t> find_outside_window(const ConstView& indices, const ConstView& x,
                                                const Context& context);

/// `all_inside` says whether find_outside_window found nothing.
void adaptive_max_pool3d_grad(const ConstView& grad_values, const ConstView& indices,
                              bool all_inside, const View& grad_x, const Context& context);

}  // namespace pointkit::cpu
