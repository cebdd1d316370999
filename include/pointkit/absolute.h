#pragma once

#include <cstdint>

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// Makes indices into stacked clouds count from the first row of the whole stack, in place. -1
/// stays -1.
///
/// @param idx          (M, ...) int32 or int64, relative to their own cloud
/// @param idx_counts   (B,) rows of `idx` for each cloud
/// @param point_counts (B,) rows of the stack for each cloud
/// @param point_rows   all rows of the stack
void make_absolute(const View& idx, const ConstView& idx_counts, const ConstView& point_counts,
                   std::int64_t point_rows, const Context& context = {});

}  // namespace pointkit
