#pragma once

#include "core/inline.h"
#include "pointkit/coalesce.h"

namespace pointkit {

POINTKIT_INLINE constexpr bool is_extreme(Reduce reduce) {
  return reduce == Reduce::max || reduce == Reduce::min;
}

/// Whether a maximum or minimum stays when `value` comes. The first NaN wins, and else the first
/// of equal values. It has no branch, so loops over it vectorize.
template <class T>
POINTKIT_PORTABLE bool stays_best(T best, T value, bool is_max) {
  return (is_max & (value <= best)) | (!is_max & (value >= best)) | (best != best);
}

}  // namespace pointkit
