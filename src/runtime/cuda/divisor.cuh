#pragma once

#include <bit>
#include <cstdint>

#include <cuda_runtime.h>

#include "core/range.h"

namespace pointkit::cuda {

/// Divides numbers from 0 to 2^63 - 1 by multiplying, since a GPU has no instruction for it. The
/// method is Granlund and Montgomery's. A divisor of 0 counts as 1.
class Divisor {
 public:
  explicit Divisor(std::int64_t value)
      : value_(larger(value, 1)),
        shift_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value_ - 1)))),
        multiplier_(static_cast<std::uint64_t>((__uint128_t{1} << (63 + shift_)) / value_) + 1) {}

  [[nodiscard]] constexpr std::int64_t value() const { return value_; }

  __device__ friend std::int64_t operator/(std::int64_t number, const Divisor& divisor) {
    return static_cast<std::int64_t>(
        __umul64hi(static_cast<std::uint64_t>(number) * 2, divisor.multiplier_) >> divisor.shift_);
  }

  /// Divides `number` in place, and returns the remainder.
  __device__ std::int64_t peel(std::int64_t& number) const {
    const std::int64_t whole = number;
    number = whole / *this;
    return whole - number * value_;
  }

 private:
  std::int64_t value_;
  int shift_;
  std::uint64_t multiplier_;
};

}  // namespace pointkit::cuda
