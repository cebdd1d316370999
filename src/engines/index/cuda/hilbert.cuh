#pragma once

#include <array>
#include <cstdint>

#include <cuda_runtime.h>

namespace pointkit::cuda {

/// The place of a cell along the Hilbert curve, by Skilling's method (2004): undo each level's
/// turns and mirrorings from the top down, and read the interleaved bits as a Gray code.
template <int Axes>
__device__ std::uint64_t hilbert_place(std::array<std::uint32_t, Axes> cell, int bits) {
  std::uint64_t place = 0;
  for (int bit = bits - 1; bit >= 0; --bit) {
    const std::uint32_t below = (1U << bit) - 1;
#pragma unroll
    for (int axis = 0; axis < Axes; ++axis) {
      const std::uint32_t is_set = cell[axis] >> bit & 1U;
      place = place << 1U | ((place & 1U) ^ is_set);
      const std::uint32_t swapped = is_set != 0 ? 0 : (cell[0] ^ cell[axis]) & below;
      cell[0] ^= is_set != 0 ? below : swapped;
      cell[axis] ^= swapped;
    }
  }
  return place;
}

}  // namespace pointkit::cuda
