#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Where an item of a KeySet has its key.
constexpr int kKeyShift = 32;

/// Which of some consecutive keys are in a set, and how many lower ones.
struct KeyBits {
  static constexpr int kCount = 32;

  std::uint32_t present;
  std::uint32_t before;
};

/// For each of `entries`, the number of keys in `set` below that of its item.
template <Isa>
void rank_keys(const std::uint64_t* items, Range entries, const KeyBits* set, Target ranks);

}  // namespace pointkit::cpu::simd
