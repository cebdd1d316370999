#pragma once

#include <cstdint>

#include "core/inline.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {

/// How far ahead of a sequential read to prefetch. The hardware stops at each 4 KiB page.
constexpr std::int64_t kStreamAheadBytes = 4096;

/// How many scattered rows ahead to prefetch: enough to cover a miss in the second-level cache.
constexpr int kRowsAhead = 16;

/// The same for loops that spend only a few cycles on a row.
constexpr int kShortRowsAhead = 48;

/// Asks for `bytes` that start `offset` past `address`. They need not be inside any array.
POINTKIT_INLINE void prefetch(const void* address, std::int64_t offset = 0,
                              std::int64_t bytes = 1) {
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(address) + offset;
  for (std::int64_t byte = 0; byte < bytes; byte += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(first + byte));  // NOLINT(*-int-to-ptr)
  }
}

/// For a long sequential read that is now at `address` and takes `bytes` more. It asks for as many
/// bytes of the next four pages, from each in turn, which memory serves a fifth faster than in
/// order.
POINTKIT_INLINE void prefetch_stream(const void* address, std::int64_t bytes) {
  constexpr std::uintptr_t kPage = 4096;
  constexpr std::uintptr_t kPages = 4;
  constexpr std::uintptr_t kStep = 2 * kCacheLine;
  for (std::int64_t byte = 0; byte < bytes; byte += kStep) {
    const std::uintptr_t place =
        (reinterpret_cast<std::uintptr_t>(address) + byte) % (kPages * kPage);
    const std::uintptr_t step = place / kStep;
    const std::uintptr_t ahead =
        kPages * kPage - place + step % kPages * kPage + step / kPages * kStep;
    prefetch(address, byte + static_cast<std::int64_t>(ahead), kStep);
  }
}

/// Prefetches an array in order, a few lines at a time. A core can wait for only so many lines, so
/// a kernel that reads in bursts keeps memory busy by spreading the requests over all its phases.
class PacedPrefetch {
 public:
  POINTKIT_INLINE PacedPrefetch(const void* array, std::int64_t offset)
      : array_(array), next_(offset), limit_(offset) {}

  POINTKIT_INLINE void allow(std::int64_t bytes) { limit_ += bytes; }
  [[nodiscard]] POINTKIT_INLINE std::int64_t allowed() const { return limit_ - next_; }

  POINTKIT_INLINE void step(std::int64_t bytes) {
    if (next_ >= limit_) return;
    prefetch(array_, next_, bytes);
    next_ += (bytes + kCacheLine - 1) & -kCacheLine;
  }

 private:
  const void* array_;
  std::int64_t next_;
  std::int64_t limit_;
};

}  // namespace pointkit::cpu
