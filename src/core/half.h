#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/inline.h"
#include "pointkit/dtype.h"

// The conversions choose with ?: between values already computed, so loops over them vectorize.
namespace pointkit {

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// The type that arithmetic on T is done in.
template <class T>
using Widened = std::conditional_t<kIsHalf<T>, float, T>;

namespace half {

constexpr std::uint32_t kFloatSign = 0x8000'0000;
constexpr std::uint32_t kFloatInfinity = 0x7F80'0000;
constexpr std::uint32_t kSign = 0x8000;
constexpr std::uint32_t kFloat16Infinity = 0x7C00;
constexpr std::uint32_t kBFloat16Infinity = 0x7F80;
constexpr std::uint32_t kFloat16Normal = 0x0400;
constexpr std::uint32_t kDroppedBits = 13;  // float has 23 bits of fraction, float16 has 10
constexpr std::uint32_t kBiasGap = (127U - 15U) << 23U;
constexpr float kSubnormalStep = 0x1p-24F;

POINTKIT_PORTABLE std::uint32_t shift_to_nearest_even(std::uint32_t bits, std::uint32_t shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1U)) >> shift;
}

POINTKIT_PORTABLE float from_float16(Float16 value) {
#ifdef __CUDA_ARCH__
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
#else
  const std::uint32_t magnitude = value.bits & (kSign - 1);
  const std::uint32_t normal = (magnitude << kDroppedBits) + kBiasGap;
  const auto subnormal = std::bit_cast<std::uint32_t>(
      static_cast<float>(static_cast<std::int32_t>(magnitude)) * kSubnormalStep);
  std::uint32_t bits = magnitude < kFloat16Normal ? subnormal : normal;
  bits = magnitude >= kFloat16Infinity ? normal + kBiasGap : bits;
  return std::bit_cast<float>(bits | ((value.bits & kSign) << 16U));
#endif
}

POINTKIT_PORTABLE Float16 to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & ~kFloatSign;
  const std::uint32_t normal = shift_to_nearest_even(magnitude - kBiasGap, kDroppedBits);
  // Floats next to 0.5 are one subnormal step apart, so this addition does the rounding.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
      std::bit_cast<std::uint32_t>(0.5F);
  std::uint32_t result = normal < kFloat16Infinity ? normal : kFloat16Infinity;
  result = magnitude < std::bit_cast<std::uint32_t>(0x1p-14F) ? subnormal : result;
  result = magnitude > kFloatInfinity ? 0x7E00U : result;
  return {static_cast<std::uint16_t>(result | ((bits >> 16U) & kSign))};
}

POINTKIT_PORTABLE BFloat16 to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t rounded = shift_to_nearest_even(bits, 16);
  return {static_cast<std::uint16_t>((bits & ~kFloatSign) > kFloatInfinity ? 0x7FC0U : rounded)};
}

/// Truncates, and sets the last bit if anything was lost. Rounding that float to a half type gives
/// what rounding the double directly would.
POINTKIT_PORTABLE float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const double back = nearest;
  const std::uint32_t overshot = (value > 0 ? back > value : back < value) ? 1 : 0;
  const std::uint32_t inexact = back != value ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshot) | inexact);
}

}  // namespace half

/// static_cast that knows the half types. It rounds once, to nearest even.
template <class To, class From>
POINTKIT_PORTABLE To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Float16>) {
    return convert<To>(half::from_float16(value));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return convert<To>(std::bit_cast<float>(std::uint32_t{value.bits} << 16U));
  } else if constexpr (kIsHalf<To> && std::is_same_v<From, double>) {
    return convert<To>(half::round_to_odd(value));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return half::to_float16(value);
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return half::to_bfloat16(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace pointkit
