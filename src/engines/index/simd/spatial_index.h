#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "engines/index/cpu/spatial_index.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// An index under construction. Records move between `index.blocks` and the spare `index.records`
/// with each split.
struct IndexBuild {
  SpatialIndex index;
  std::uint32_t* buckets;  ///< of each point
  std::uint32_t* ranks;    ///< of each point in its bucket
};

/// Records that will end up under the same boxes.
struct Subtree {
  Range records;
  bool in_spare;
};

/// A split cuts a subtree into parts of this many records, and a last one that may be smaller.
POINTKIT_INLINE std::int64_t part_size(std::int64_t size) {
  // More parts save passes over the records, but are thinner. Near the top, later cuts mend that.
  constexpr std::int64_t kSmallestCutInEight = 16384;
  const auto whole = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
  return larger(whole / (whole >= kSmallestCutInEight ? 8 : 4), kBlockSize);
}

/// Writes the records of the finite points to `index.records`, and returns how many there are.
template <Isa>
std::int64_t load_records(const Cloud& cloud, const IndexBuild& build);

/// Moves the records to the other buffer, in parts along the axis of their widest spread.
template <Isa>
void split_subtree(const IndexBuild& build, Subtree subtree);

/// Splits all the way, and writes the blocks and their boxes.
template <Isa>
void finish_subtree(const IndexBuild& build, Subtree subtree);

}  // namespace pointkit::cpu::simd
