#pragma once

#include <cstdint>
#include <span>

#include "core/range.h"
#include "engines/sort/keys.h"

namespace pointkit::cpu {

/// The rows of integers that keys of one word were made from.
/// `bias` is what `ordinal` added, in the bits that `To` has.
template <class To>
void unpack_keys(const std::uint64_t* keys, Range runs,
                 std::span<const Span<std::uint64_t>> columns, std::uint64_t bias, To* to) {
  constexpr std::int64_t kRowsInCache = 256;
  const std::int64_t width = std::ssize(columns);
  for (std::int64_t first = runs.begin; first < runs.end; first += kRowsInCache) {
    const std::int64_t end = smaller(first + kRowsInCache, runs.end);
    int shift = 0;
    for (std::int64_t column = width - 1; column >= 0; shift += key_bits(columns[column--])) {
      const std::uint64_t low = columns[column].low - bias;
      const std::uint64_t mask = (std::uint64_t{1} << key_bits(columns[column])) - 1;
      for (std::int64_t run = first; run < end; ++run) {
        to[run * width + column] = static_cast<To>(low + (keys[run] >> shift & mask));
      }
    }
  }
}

}  // namespace pointkit::cpu
