#pragma once

#include <cstdint>

#include "pointkit/allocate.h"
#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// For U distinct values among n. All but `values` are int32 or int64.
struct UniqueOutputs {
  View values;   ///< (U,) or (U, m), the dtype of `x`
  View inverse;  ///< (n,): each entry's row in `values`
  View counts;   ///< (U,)
  View first;    ///< (U,): where each value first occurs
};

/// The distinct values in ascending order, with the first column the most significant. -0.0 equals
/// 0.0, and each NaN stands alone, last.
///
/// @param x (n,) of any dtype, or (n, m) integers, whose rows are compared
/// @return U, which is at most n
std::int64_t unique(const ConstView& x, const Allocate<UniqueOutputs>& out,
                    const Context& context = {});
std::int64_t unique(const ConstView& x, const UniqueOutputs& out, const Context& context = {});

/// As `unique`, but it merges only neighbours, and keeps their order.
std::int64_t unique_consecutive(const ConstView& x, const Allocate<UniqueOutputs>& out,
                                const Context& context = {});
std::int64_t unique_consecutive(const ConstView& x, const UniqueOutputs& out,
                                const Context& context = {});

}  // namespace pointkit
