#pragma once

#include <cstdint>
#include <cstring>

#include "runtime/cpu/scratch.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// The bytes from `address` to the start of a cache line.
POINTKIT_INLINE std::int64_t bytes_to_line(const void* address) {
  return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(address) % kCacheLine);
}

/// memcpy that can bypass the cache. The task ends with finish_streaming().
POINTKIT_INLINE void write_out(void* to, const void* from, std::int64_t bytes, bool streaming) {
  auto* out = static_cast<std::uint8_t*>(to);
  const auto* in = static_cast<const std::uint8_t*>(from);
  std::int64_t done = 0;
  if (streaming && bytes >= 2 * kCacheLine) {
    done = bytes_to_line(to);
    std::memcpy(out, in, done);
    for (; done + kCacheLine <= bytes; done += kCacheLine) {
      for (int i = 0; i < kCacheLine; i += kVectorBytes) {
        stream(out + done + i, load(in + done + i));
      }
    }
  }
  std::memcpy(out + done, in + done, bytes - done);
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
