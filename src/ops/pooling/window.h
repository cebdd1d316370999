#pragma once

#include <cstdint>

#include "core/inline.h"
#include "core/range.h"

namespace pointkit {

/// The inputs that one output of adaptive pooling covers along one axis.
/// With the sizes swapped, the outputs that cover one input.
template <class Size>
POINTKIT_PORTABLE Range pool_window(std::int64_t position, std::int64_t input, const Size& output) {
  return {position * input / output, ((position + 1) * input - 1) / output + 1};
}

}  // namespace pointkit
