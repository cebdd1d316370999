#pragma once

#include <array>
#include <cstdint>

#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// Added to the upper half of a key, since a program can have subnormal doubles read as 0.
constexpr std::int32_t kOfLeastNormalDouble = 0x0010'0000;

template <class Number>
struct Candidate {
  Number distance;
  Number priority;
};

template <bool ByIndex>
struct Precedes {
  template <class Number>
  POINTKIT_INLINE auto operator()(const Candidate<Number>& a, const Candidate<Number>& b) const {
    if constexpr (ByIndex) {
      return a.priority > b.priority;
    } else {
      return (a.distance < b.distance) | ((a.distance == b.distance) & (a.priority > b.priority));
    }
  }
};

/// The form in which a vector of candidates is sorted, each lane by itself: a row of keys.
template <class T, bool ByIndex>
struct SortKeys {
  using Key = Candidate<Vector<T>>;
  using Row = std::array<Key, 1>;

  POINTKIT_INLINE static Row pack(const Key& candidates) { return {candidates}; }
  POINTKIT_INLINE static Key unpack(const Row& row) { return row[0]; }
  POINTKIT_INLINE static void order(Key& first, Key& second) {
    if constexpr (kIsa == Isa::avx2 && !ByIndex) {
      // No number here is negative, so its bits order as an integer does. A true comparison is -1.
      const auto bits = [](Vector<T> lanes) { return xsimd::bitwise_cast<std::int64_t>(lanes); };
      using Bits = Vector<std::int64_t>;
      const Bits tie((bits(second.priority) > bits(first.priority)).data);
      const Bits swaps((bits(first.distance) - tie > bits(second.distance)).data);
      const auto change =
          xsimd::bitwise_cast<T>((bits(first.priority) ^ bits(second.priority)) & swaps);
      const Key earlier = {xsimd::min(first.distance, second.distance), first.priority ^ change};
      second = {xsimd::max(first.distance, second.distance), second.priority ^ change};
      first = earlier;
    } else {
      const auto swaps = Precedes<ByIndex>{}(second, first);
      const auto choose = [&](const Key& a, const Key& b) __attribute__((always_inline)) {
        return Key{xsimd::select(swaps, a.distance, b.distance),
                   xsimd::select(swaps, a.priority, b.priority)};
      };
      const Key earlier = choose(second, first);
      second = choose(first, second);
      first = earlier;
    }
  }
};

/// Two floats make the bits of one double, which is greater for the better candidate. So a maximum
/// and a minimum order two keys, where pairs take nine instructions.
template <bool ByIndex>
struct SortKeys<float, ByIndex> {
  using Key = Vector<double>;
  using Row = std::array<Key, 2>;

  POINTKIT_INLINE static Row pack(const Candidate<Vector<float>>& candidates) {
    const Bytes nearness = reversed(xsimd::bitwise_cast<std::uint8_t>(candidates.distance));
    const Bytes priority = xsimd::bitwise_cast<std::uint8_t>(candidates.priority);
    Bytes low = ByIndex ? nearness : priority;
    Bytes high = ByIndex ? priority : nearness;
    interleave_pieces<sizeof(float)>(low, high);
    return {xsimd::bitwise_cast<double>(low), xsimd::bitwise_cast<double>(high)};
  }
  POINTKIT_INLINE static Candidate<Vector<float>> unpack(const Row& row) {
    Bytes low = xsimd::bitwise_cast<std::uint8_t>(row[0]);
    Bytes high = xsimd::bitwise_cast<std::uint8_t>(row[1]);
    // Interleaving eight numbers three times brings them back.
    interleave_pieces<sizeof(float)>(low, high);
    interleave_pieces<sizeof(float)>(low, high);
    return {xsimd::bitwise_cast<float>(reversed(ByIndex ? low : high)),
            xsimd::bitwise_cast<float>(ByIndex ? high : low)};
  }
  POINTKIT_INLINE static void order(Key& first, Key& second) {
    const Key earlier = xsimd::max(first, second);
    second = xsimd::min(first, second);
    first = earlier;
  }

 private:
  using Bytes = Vector<std::uint8_t>;

  // By index, the upper half is a priority, and that of a candidate is never 0.
  POINTKIT_INLINE static Bytes reversed(Bytes distances) {
    constexpr std::int32_t kOfInfinity = 0x7F80'0000;
    const Vector<std::int32_t> top(kOfInfinity + (ByIndex ? 0 : kOfLeastNormalDouble));
    return xsimd::bitwise_cast<std::uint8_t>(top - xsimd::bitwise_cast<std::int32_t>(distances));
  }
};

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
