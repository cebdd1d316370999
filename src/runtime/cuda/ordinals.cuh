#pragma once

#include <bit>
#include <cstdint>

#include "core/ordinal.h"
#include "runtime/cuda/elements.cuh"

namespace pointkit::cuda {

/// An array of any dtype, seen as `ordinal` orders it.
class Ordinals {
 public:
  explicit Ordinals(const ConstView& array) : bits_(array), dtype_(array.dtype()) {}

  __device__ std::uint64_t operator()(std::int64_t i, std::int64_t position) const {
    const std::int64_t bits = bits_[i];
    const auto word = static_cast<std::uint32_t>(bits);
    const auto half_word = static_cast<std::uint16_t>(bits);
    switch (dtype_) {
      case DType::int8:
        return ordinal(static_cast<std::int8_t>(bits), position);
      case DType::int16:
        return ordinal(static_cast<std::int16_t>(bits), position);
      case DType::int32:
      case DType::int64:
        return ordinal(bits, position);
      case DType::uint32:
        return word;
      case DType::float16:
        return ordinal(Float16{half_word}, position);
      case DType::bfloat16:
        return ordinal(BFloat16{half_word}, position);
      case DType::float32:
        return ordinal(std::bit_cast<float>(word), position);
      case DType::float64:
        return ordinal(std::bit_cast<double>(bits), position);
      default:
        return static_cast<std::uint64_t>(bits);
    }
  }

 private:
  AnyElements bits_;
  DType dtype_;
};

}  // namespace pointkit::cuda
