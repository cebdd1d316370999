#pragma once

#include "core/clouds.h"
#include "engines/index/backend.h"
#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {

/// Both sides of a search.
struct DevicePairs : DeviceCloudPair {
  DevicePairs(const Gpu& gpu, const CloudPairs& pairs)
      : DeviceCloudPair(gpu, pairs.x, pairs.y), host(pairs) {}

  const CloudPairs& host;
};

/// The scratch of DevicePairs and of a search with distances of `dtype`.
std::int64_t search_bytes(const CloudPairs& pairs, DType dtype, bool both_ways);

/// Unless `both_ways`, all of `of_y` is filled as padding is. It may be empty.
void search(const Gpu& gpu, const ConstView& x, const ConstView& y, const DevicePairs& pairs,
            const Neighbours& of_x, const Neighbours& of_y, bool both_ways);

/// Outputs of a search that the caller does not see.
class ScratchNeighbours {
 public:
  ScratchNeighbours(const Gpu& gpu, std::int64_t rows, DType dtype)
      : distances_(gpu, rows * size_of(dtype)),
        indices_(gpu, rows),
        views_{View(distances_.data(), dtype, {rows}, gpu.device()),
               view(indices_.data(), {rows}, gpu.device())} {}

  [[nodiscard]] const Neighbours& views() const { return views_; }

 private:
  Buffer<std::byte> distances_;
  Buffer<std::int32_t> indices_;
  Neighbours views_;
};

}  // namespace pointkit::cuda
