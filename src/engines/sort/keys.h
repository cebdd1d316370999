#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>
#include <vector>

#include "core/half.h"

// A row's key is its columns side by side, each less its least value and in no more bits than its
// range needs. A key of any length is sorted one word at a time.
namespace pointkit {

constexpr std::uint64_t kOrdinalOfZero = std::uint64_t{1} << 63U;

/// An unsigned number in the order of the values. Both zeros have the same one, and a NaN has one
/// of its own for each `position`, after all others.
template <class T>
POINTKIT_PORTABLE std::uint64_t ordinal(T value, std::int64_t position) {
  if constexpr (std::is_unsigned_v<T>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(std::int64_t{value}) + kOrdinalOfZero;
  } else {
    using Bits =
        std::conditional_t<sizeof(T) == 8, std::uint64_t,
                           std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint16_t>>;
    constexpr std::uint64_t kSign = std::uint64_t{1} << (8 * sizeof(T) - 1);
    constexpr std::uint64_t kInfinite = std::is_same_v<T, double>    ? 0x7FF0'0000'0000'0000
                                        : std::is_same_v<T, float>   ? half::kFloatInfinity
                                        : std::is_same_v<T, Float16> ? half::kFloat16Infinity
                                                                     : half::kBFloat16Infinity;
    const auto bits = std::uint64_t{std::bit_cast<Bits>(value)};
    const std::uint64_t magnitude = bits & (kSign - 1);
    const std::uint64_t number = bits == magnitude ? magnitude : -magnitude;
    return kOrdinalOfZero + (magnitude > kInfinite ? kInfinite + 1 + position : number);
  }
}

/// The least and the greatest of some numbers.
template <class T>
struct Span {
  T low = std::numeric_limits<T>::max();
  T high = std::numeric_limits<T>::lowest();

  [[nodiscard]] POINTKIT_INLINE constexpr bool is_empty() const { return high < low; }
  POINTKIT_INLINE constexpr void include(const Span& other) {
    low = other.low < low ? other.low : low;
    high = other.high > high ? other.high : high;
  }
};

/// What is known of the rows before they are sorted.
struct Survey {
  std::vector<Span<std::uint64_t>> columns;  ///< of ordinals
  bool needs_sort = true;
  /// Whether entries may be dropped. Their key is all ones, which column 0 leaves free.
  bool drops = false;
};

/// The part of a column that is in one word.
struct KeyField {
  std::uint64_t low;
  std::int32_t column;
  std::uint8_t right;
  std::uint8_t left;

  /// With the column's higher bits still above those of the word.
  [[nodiscard]] POINTKIT_INLINE constexpr std::uint64_t place(std::uint64_t ordinal) const {
    return (ordinal - low) >> right << left;
  }
};

struct KeyWord {
  int bits;
  int field_count;
  std::array<KeyField, 64> fields;

  [[nodiscard]] POINTKIT_INLINE constexpr std::uint64_t all_ones() const {
    return bits > 0 ? UINT64_MAX >> (64 - bits) : 0;
  }
};

/// The bits that a column takes in a key.
inline int key_bits(Span<std::uint64_t> column) {
  return column.is_empty() ? 0 : static_cast<int>(std::bit_width(column.high - column.low));
}

/// Cuts a key into words of at most `word_bits`, the most significant first. There is at least one.
std::vector<KeyWord> plan_words(std::span<const Span<std::uint64_t>> columns, int word_bits);

}  // namespace pointkit
