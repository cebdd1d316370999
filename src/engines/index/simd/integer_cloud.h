#pragma once

#include <array>
#include <cstdint>

#include "engines/index/cpu/spatial_index.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// From here on boxes prune too little to pay, and every block is scanned.
constexpr std::int64_t kFewestScannedDims = 32;
constexpr std::int64_t kMostFilteredDims = 4096;
constexpr std::int64_t kMostFilteredNeighbours = 128;

/// The records of an index, moved, scaled and rounded to int16, two to a word. A row ends with its
/// squared length.
struct IntegerCloud {
  std::int32_t* rows;
  std::int64_t words;  ///< in a row, before its length

  [[nodiscard]] POINTKIT_INLINE std::int32_t* row(std::int64_t position) const {
    return rows + position * (words + 1);
  }
};

/// Rows of a number for each query, beside those that hold the queries.
constexpr std::int64_t kFilterRows = 2048;

/// What one thread needs to filter for a block of queries.
POINTKIT_INLINE std::int64_t filter_bytes(std::int64_t dims) {
  return (kFilterRows + ceil_div(dims, 2)) * kBlockSize * size_of(DType::int32);
}

/// Rounds both clouds alike. They may be the same. Returns false if their spread is so small or so
/// large that squared distances may underflow or overflow.
template <Isa>
bool round_to_integers(const std::array<SpatialIndex, 2>& clouds,
                       const std::array<IntegerCloud, 2>& out);

}  // namespace pointkit::cpu::simd
