#pragma once

#include "cuda/host.h"

namespace pointkit::cuda {

void adaptive_max_pool3d(const ConstView& x, const View& values, const View& indices,
                         const Context& context);

void adaptive_max_pool3d_grad(const ConstView& grad_values, const ConstView& indices,
                              const View& grad_x, const Context& context);

}  // namespace pointkit::cuda
