#pragma once

#include <array>
#include <cstdint>

#include "engines/sort/simd/keys.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// Keys are made a column at a time, for as many rows as stay in the first-level cache.
constexpr std::int64_t kKeyBlock = 256;

using Ordinals = std::array<std::uint64_t, kKeyBlock>;

/// Packs a block's rows, whose ordinals `column(number)(row)` gives. Some may be dropped.
template <class Column, class IsKept>
POINTKIT_INLINE void pack_block(const Packing& packing, Range block, const Column& column,
                                const IsKept& is_kept) {
  const std::int64_t count = block.size();
  alignas(kVectorBytes) Ordinals keys = {};
  for (int number = 0; number < packing.word.field_count; ++number) {
    const KeyField field = packing.word.fields[number];
    const auto ordinal_at = column(field.column);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) keys[i] |= field.place(ordinal_at(i));
  }
  const std::uint64_t all_ones = packing.word.all_ones();
  const int shift = packing.shift;
  std::uint64_t* items = packing.items + block.begin;
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t key = keys[i] | (static_cast<std::uint64_t>(is_kept(i)) - 1);
    items[i] = (key & all_ones) << shift | static_cast<std::uint64_t>(block.begin + i);
  }
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
