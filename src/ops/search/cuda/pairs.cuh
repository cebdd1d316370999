#pragma once

#include "engines/index/cuda/search.cuh"
#include "ops/search/backend.h"

namespace pointkit::cuda {

/// How many pairs have both sides. A whole warp calls it.
__device__ inline std::int64_t count_full_pairs(const CloudRows& x, const CloudRows& y) {
  return static_cast<std::int64_t>(warp_sum(
      {0, x.count}, [&](std::int64_t pair) { return has_both_sides({x[pair], y[pair]}) ? 1 : 0; }));
}

}  // namespace pointkit::cuda
