#include "engines/sort/simd/key_set.h"

#include "core/dispatch.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {

template <>
void rank_keys<kIsa>(const std::uint64_t* items, Range entries, const KeyBits* set, Target ranks) {
  visit_index(ranks.dtype, [=]<class Index> {
#pragma GCC unroll 4
    for (std::int64_t i = entries.begin; i < entries.end; ++i) {
      prefetch(items + i, kStreamAheadBytes);
      const std::uint64_t key = items[i] >> kKeyShift;
      const auto [present, before] = set[key / KeyBits::kCount];
      const std::uint32_t lower = present & ((1U << key % KeyBits::kCount) - 1);
      ranks.as<Index>()[i] = static_cast<Index>(before) + __builtin_popcount(lower);
    }
  });
}

}  // namespace pointkit::cpu::simd
