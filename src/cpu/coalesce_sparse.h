#pragma once

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit::cpu {

void coalesce_sparse(const ConstView& unique_indices, const ConstView& indices,
                     const ConstView& values, const View& new_indices, const View& new_values,
                     const Context& context);

}  // namespace pointkit::cpu
