#pragma once

#include <cstdint>

#include "pointkit/view.h"

namespace pointkit::cpu {

/// Whether to write an output past the cache, which halves the traffic to memory. A smaller one is
/// left in the cache for whoever reads it next.
inline bool should_stream(const ConstView& output) {
  constexpr std::int64_t kSmallestStreamed = std::int64_t{8} << 20;
  return output.size() * size_of(output.dtype()) >= kSmallestStreamed;
}

}  // namespace pointkit::cpu
