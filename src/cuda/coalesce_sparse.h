#pragma once

#include "cuda/host.h"

namespace pointkit::cuda {

void coalesce_sparse(const ConstView& unique_indices, const ConstView& indices,
                     const ConstView& values, const View& new_indices, const View& new_values,
                     const Context& context);

}  // namespace pointkit::cuda
