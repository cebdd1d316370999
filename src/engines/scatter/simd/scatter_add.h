#pragma once

#include <array>
#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// A run of entries, ascending, each with the row of the sums that it goes to.
struct Picks {
  static constexpr int kCapacity = 1024;  // 16 KiB, so the list stays in the first-level cache

  int count;
  std::array<std::int64_t, kCapacity> entries;
  std::array<std::int64_t, kCapacity> rows;
};

/// Lists those of `entries`, at most Picks::kCapacity, whose index is in `rows`.
template <Isa>
void pick_entries(Source indices, Range entries, Range rows, Picks& picks);

/// sums[row, :width] += values[entry * stride + (0 to width)] for each pick.
template <Isa>
void add_rows(Source values, std::int64_t stride, std::int64_t width, const Picks& picks,
              Target sums);

/// The same for maxima or minima, whose rows are `stride` apart too. `marks` has `width` for each
/// row: 1 more than the entry that each extreme comes from, or 0 before the first.
template <Isa>
void improve_rows(Source values, std::int64_t stride, std::int64_t width, const Picks& picks,
                  bool is_max, Target extremes, std::int32_t* marks);

}  // namespace pointkit::cpu::simd
