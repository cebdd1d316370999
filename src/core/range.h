#pragma once

#include <cstdint>

#include "core/inline.h"

namespace pointkit {

/// The half-open interval [begin, end).
struct Range {
  std::int64_t begin;
  std::int64_t end;

  [[nodiscard]] POINTKIT_INLINE constexpr std::int64_t size() const { return end - begin; }
};

/// One cloud's part of a gather or scatter: the indices at `entries` are relative to `rows`.
struct Segment {
  Range entries;
  Range rows;
};

POINTKIT_INLINE constexpr std::int64_t smaller(std::int64_t a, std::int64_t b) {
  return a < b ? a : b;
}

POINTKIT_INLINE constexpr std::int64_t larger(std::int64_t a, std::int64_t b) {
  return a < b ? b : a;
}

POINTKIT_INLINE constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

POINTKIT_INLINE constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// Whether 0 <= index < count.
POINTKIT_INLINE constexpr bool in_range(std::int64_t index, std::int64_t count) {
  return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(count);
}

}  // namespace pointkit
