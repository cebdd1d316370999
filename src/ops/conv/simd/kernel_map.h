#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Keys in ascending order, each with the row of its site.
struct SortedSites {
  /// The keys are followed by this many above all others, and so are the rows.
  static constexpr std::int64_t kSpare = 8;

  const std::int64_t* keys;
  const std::int32_t* rows;
  std::int64_t count;
};

/// A kernel as lines of `length` neighbouring cells.
struct KernelLines {
  const std::int64_t* offsets;  ///< from an output's key to each line's first
  std::int64_t count;
  std::int64_t length;
  bool is_reversed;  ///< whether the last cell is position 0
};

/// Fills the rows of `idx` for some of the outputs.
/// @param inputs  distinct
/// @param cursors for each line, an input that is not past that line of the first output
template <Isa>
void merge_lines(const SortedSites& inputs, const SortedSites& outputs, Range part,
                 const KernelLines& lines, std::int64_t* cursors, Target idx);

}  // namespace pointkit::cpu::simd
