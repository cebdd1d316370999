#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "core/ordinal.h"

// A row's key is its columns side by side, each less its least value and in no more bits than its
// range needs. A key of any length is sorted one word at a time.
namespace pointkit {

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
