#pragma once

#include <cstdint>

#include "common/inline.h"
#include "common/range.h"

namespace pointkit {

/// The inputs that one output of adaptive pooling covers along one axis.
POINTKIT_INLINE Range pool_window(std::int64_t position, std::int64_t input, std::int64_t output) {
  return {position * input / output, ceil_div((position + 1) * input, output)};
}

}  // namespace pointkit
