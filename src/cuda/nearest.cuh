#pragma once

#include "common/chamfer.h"
#include "common/clouds.h"
#include "cuda/clouds.cuh"
#include "cuda/warp.cuh"

namespace pointkit::cuda {

/// Both sides of a Chamfer call.
struct DevicePairs {
  DevicePairs(const Gpu& gpu, const CloudPairs& pairs)
      : host(pairs), x(gpu, pairs.x), y(gpu, pairs.y) {}

  const CloudPairs& host;
  DeviceClouds x;
  DeviceClouds y;
};

/// How many pairs have both sides. A whole warp calls it.
__device__ inline std::int64_t count_full_pairs(const CloudRows& x, const CloudRows& y) {
  return static_cast<std::int64_t>(warp_sum(
      {0, x.count}, [&](std::int64_t pair) { return has_both_sides({x[pair], y[pair]}) ? 1 : 0; }));
}

/// Unless `both_ways`, all of `of_y` is filled as padding is.
void find_nearest(const Gpu& gpu, const ConstView& x, const ConstView& y, const DevicePairs& pairs,
                  const Neighbours& of_x, const Neighbours& of_y, bool both_ways);

}  // namespace pointkit::cuda
