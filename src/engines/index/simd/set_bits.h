#pragma once

#include <cstdint>

#include "engines/index/cpu/spatial_index.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

struct SetBits {
  std::uint16_t places[256][kFanOut];  // NOLINT(*-c-arrays)
  std::uint8_t count[256];             // NOLINT(*-c-arrays)
};

consteval SetBits list_set_bits() {
  SetBits bits = {};
  for (int mask = 0; mask < 256; ++mask) {
    for (std::uint8_t place = 0; place < kFanOut; ++place) {
      if ((mask >> place & 1) != 0) bits.places[mask][bits.count[mask]++] = place;
    }
  }
  return bits;
}

/// Lists `first + i` for each bit i of `mask`. It writes kFanOut numbers, and returns the new end.
POINTKIT_INLINE std::uint32_t* append(std::uint32_t* end, std::uint32_t first, std::uint64_t mask) {
  static constexpr SetBits kBits = list_set_bits();
  constexpr int kBytes = kBytesFor<std::uint32_t, kFanOut>;
  for (int i = 0; i < kFanOut; i += kLanes<std::uint32_t, kBytes>) {
    (load_as<std::uint32_t, kBytes>(&kBits.places[mask][i]) + first).store_unaligned(end + i);
  }
  return end + kBits.count[mask];
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
