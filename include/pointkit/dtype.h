#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace pointkit {

/// The bits of an IEEE 754 binary16 number.
struct Float16 {
  std::uint16_t bits;
};

/// The upper 16 bits of a float.
struct BFloat16 {
  std::uint16_t bits;
};

enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
};

/// The dtype's name in NumPy.
std::string_view name_of(DType dtype);

/// Bytes per element.
std::int64_t size_of(DType dtype);

/// The dtype of a C++ element type.
template <class T>
consteval DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::float16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DType::bfloat16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::float64;
  } else {
    static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "pointkit has no dtype for this type");
    constexpr bool is_signed = std::is_signed_v<T>;
    if (sizeof(T) == 1) return is_signed ? DType::int8 : DType::uint8;
    if (sizeof(T) == 2) return is_signed ? DType::int16 : DType::uint16;
    if (sizeof(T) == 4) return is_signed ? DType::int32 : DType::uint32;
    return is_signed ? DType::int64 : DType::uint64;
  }
}

}  // namespace pointkit
