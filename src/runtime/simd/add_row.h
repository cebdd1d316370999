#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// sums[i] += values[i], in ever narrower vectors, so that a row of four needs no scalar loop.
template <int Bytes = kVectorBytes, class T, class Sum>
POINTKIT_INLINE void add_row(const T* values, std::int64_t width, Sum* sums) {
  constexpr int kStep = kLanes<Sum, Bytes>;
  std::int64_t i = 0;
  for (; i + kStep <= width; i += kStep) {
    (load<Bytes>(sums + i) + load_as<Sum, Bytes>(values + i)).store_unaligned(sums + i);
  }
  if (i == width) return;
  if constexpr (Bytes > 16) {
    add_row<Bytes / 2>(values + i, (width - i) % kStep, sums + i);
  } else {
    for (int left = 0; left < kStep - 1 && i < width; ++left, ++i) {
      sums[i] += convert<Sum>(values[i]);
    }
  }
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
