#pragma once

#include <cstddef>
#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "engines/scatter/simd/scatter_add.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Groups are transposed in a staging area of at least this size, which stays in the first-level
/// cache beside the rows that it is filled from.
constexpr std::int64_t kStagingBytes = 8192;

/// It holds at least a cache line of each slot's row.
constexpr std::int64_t kStagingBytesPerSlot = 64;

/// With room for a transpose to overshoot.
POINTKIT_INLINE std::int64_t staging_bytes(std::int64_t slots) {
  return larger(kStagingBytes, slots * kStagingBytesPerSlot) + kStagingBytesPerSlot;
}

struct Grouping {
  Source features;
  Source prefix;  ///< (M, lead, slots): channels that come before those of the features
  std::int64_t lead;
  Source indices;
  Target y;
  std::int64_t channels;
  std::int64_t slots;
  const void* zero_row;
  bool streaming;
};

/// Writes the groups of the centres `segment.entries`. `rows` has room for a pointer a slot.
template <Isa>
void gather_groups(const Grouping& grouping, Segment segment, const void** rows,
                   std::byte* staging);

/// Adds the `columns` of grad_y (M, channels, slots) to `sums`; an entry is m * slots + s.
/// There is at least one pick.
template <Isa>
void add_groups(Source grad_y, std::int64_t channels, std::int64_t slots, Range columns,
                const Picks& picks, Target sums);

}  // namespace pointkit::cpu::simd
