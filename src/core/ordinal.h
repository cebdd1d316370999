#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/half.h"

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

}  // namespace pointkit
