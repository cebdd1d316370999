#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "pointkit/coalesce.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Entries in the order of their keys. Those with the same key are a run, in their own order.
struct RunArrays {
  std::int64_t entry_count;
  const std::uint64_t* members;  ///< at each position: run << 32 | entry
  const std::uint32_t* starts;   ///< of each run, and then the end of the last

  [[nodiscard]] POINTKIT_INLINE std::int64_t entry_at(std::int64_t position) const {
    return static_cast<std::uint32_t>(members[position]);
  }
  [[nodiscard]] POINTKIT_INLINE std::int64_t run_at(std::int64_t position) const {
    return static_cast<std::int64_t>(members[position] >> 32U);
  }
  [[nodiscard]] POINTKIT_INLINE std::int64_t first_entry(std::int64_t run) const {
    return entry_at(starts[run]);
  }
  [[nodiscard]] POINTKIT_INLINE std::int64_t size(std::int64_t run) const {
    return starts[run + 1] - starts[run];
  }
};

/// A range of sorted items, of which the lowest `shift` bits are the entry.
struct SortedPart {
  Range positions;
  int shift;
  std::uint64_t before;  ///< an item with the key that comes before
  Range runs;            ///< those that start here
};

template <Isa>
std::int64_t count_runs(const std::uint64_t* items, const SortedPart& part);

/// Turns the items into members, and writes the start and the key of each of the part's runs.
template <Isa>
void number_runs(std::uint64_t* items, const SortedPart& part, std::uint32_t* starts,
                 std::uint64_t* keys);

/// The sums or means of the rows of `values` in each of `runs`. `sums` has room for just those.
template <Isa>
void add_runs(Source values, std::int64_t width, const RunArrays& arrays, Range runs, Reduce reduce,
              Target sums);

/// The same for maxima or minima, and the entries that they come from.
template <Isa>
void pick_extremes(Source values, std::int64_t width, const RunArrays& arrays, Range runs,
                   Reduce reduce, Target extremes, std::int32_t* winners);

}  // namespace pointkit::cpu::simd
