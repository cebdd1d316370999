#pragma once

#include <cstdint>

#include "core/elements.h"
#include "engines/index/cpu/spatial_index.h"
#include "runtime/cpu/interruption.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Enough for an index of `size` points: a distance for each, and three numbers for each box.
POINTKIT_INLINE std::int64_t sampling_numbers(std::int64_t size) {
  return round_up(size + size / 4, kBlockSize) + 2 * kFanOut * (kMaxLevels + 4);
}

/// Writes up to `count` samples, which is at most the size of `index`. It is of `points`, and has
/// `start`.
template <Isa>
void sample_farthest(const SpatialIndex& index, Source points, std::int64_t start,
                     std::int64_t count, bool distinct, void* memory, Target samples,
                     Interruption& interruption);

}  // namespace pointkit::cpu::simd
