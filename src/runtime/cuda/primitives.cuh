#pragma once

#include <cstdint>

#include "core/range.h"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/gpu.cuh"

// The only uses of CUB, which is slow to compile.
namespace pointkit::cuda {

/// Pairs of a key and a 32-bit value, with room to sort them. Fill keys() and values() first.
template <class Key>
class SortablePairs {
 public:
  SortablePairs(const Gpu& gpu, std::int64_t count)
      : gpu_(gpu),
        count_(count),
        pitch_(round_up(count, kPackBytes)),
        keys_(gpu, 2 * pitch_),
        values_(gpu, 2 * pitch_) {}

  [[nodiscard]] Key* keys() const { return keys_.data() + current_ * pitch_; }
  [[nodiscard]] std::uint32_t* values() const { return values_.data() + current_ * pitch_; }

  /// Stable, by the lowest `bits` of the keys. It changes what keys() and values() return.
  void sort(int bits);

 private:
  const Gpu& gpu_;
  std::int64_t count_;
  std::int64_t pitch_;
  Buffer<Key> keys_;
  Buffer<std::uint32_t> values_;
  int current_ = 0;
};

/// The scratch of SortablePairs and its sort. CUB's own is about a quarter of a byte for each pair.
template <class Key>
std::int64_t sorting_bytes(std::int64_t count) {
  return count * static_cast<std::int64_t>(2 * (sizeof(Key) + sizeof(std::uint32_t)) + 1);
}

/// The running sums, in place.
void accumulate(const Gpu& gpu, std::uint32_t* numbers, std::int64_t count);

/// The running sums of `counts`, each first clamped to [0, limit].
void sum_clamped(const Gpu& gpu, const ConstView& counts, std::int64_t limit, std::int64_t* sums);

}  // namespace pointkit::cuda
