#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "engines/sort/keys.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Asks for `items[entry] = word << shift | entry`, for each of `entries`.
struct Packing {
  const KeyWord& word;
  int shift;
  Range entries;
  std::uint64_t* items;
};

/// Widens each column's span to take in the ordinals of `rows`.
template <Isa>
void survey_rows(Source x, std::int64_t width, Range rows, Span<std::uint64_t>* columns);

template <Isa>
void pack_rows(Source x, std::int64_t width, const Packing& packing);

}  // namespace pointkit::cpu::simd
