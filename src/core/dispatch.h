#pragma once

#include <cassert>
#include <cstdint>

#include "core/half.h"
#include "core/inline.h"
#include "pointkit/view.h"

// From a dtype to a C++ type: `visit_float(dtype, [&]<class T> { ... })`.
namespace pointkit {

POINTKIT_INLINE bool is_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 || dtype == DType::float16 ||
         dtype == DType::bfloat16;
}

/// The unsigned integer of the same width, for kernels that only move or compare bits.
POINTKIT_INLINE DType unsigned_like(DType dtype) {
  const std::int64_t size = size_of(dtype);
  if (size == 1) return DType::uint8;
  if (size == 2) return DType::uint16;
  return size == 4 ? DType::uint32 : DType::uint64;
}

/// The dtype of Widened<T>.
POINTKIT_INLINE DType widened(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

/// The dtype of distances between two clouds.
POINTKIT_INLINE DType distance_dtype(const ConstView& x, const ConstView& y) {
  return x.dtype() == DType::float64 || y.dtype() == DType::float64 ? DType::float64
                                                                    : DType::float32;
}

/// What coalescing adds up in.
POINTKIT_INLINE DType coalesced_sum(DType dtype) {
  return dtype == DType::float32 ? DType::float64 : widened(dtype);
}

/// The front has checked that `dtype` is one of the listed types.
template <class First, class... Rest, class Body>
POINTKIT_INLINE decltype(auto) visit_dtype([[maybe_unused]] DType dtype, const Body& body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != dtype_of<First>()) return visit_dtype<Rest...>(dtype, body);
  }
  assert(dtype == dtype_of<First>());
  return body.template operator()<First>();
}

template <class Body>
POINTKIT_INLINE decltype(auto) visit_float(DType dtype, const Body& body) {
  return visit_dtype<float, Float16, BFloat16, double>(dtype, body);
}

/// The types that distances are computed in.
template <class Body>
POINTKIT_INLINE decltype(auto) visit_real(DType dtype, const Body& body) {
  return visit_dtype<float, double>(dtype, body);
}

template <class Body>
POINTKIT_INLINE decltype(auto) visit_index(DType dtype, const Body& body) {
  return visit_dtype<std::int64_t, std::int32_t>(dtype, body);
}

/// For kernels that only copy floats: the unsigned integer of their width.
template <class Body>
POINTKIT_INLINE decltype(auto) visit_width(DType dtype, const Body& body) {
  return visit_dtype<std::uint32_t, std::uint16_t, std::uint64_t>(unsigned_like(dtype), body);
}

/// Every dtype, with bool as a byte.
template <class Body>
POINTKIT_INLINE decltype(auto) visit_any(DType dtype, const Body& body) {
  return visit_dtype<std::int64_t, std::int32_t, float, double, Float16, BFloat16, std::int16_t,
                     std::int8_t, std::uint64_t, std::uint32_t, std::uint16_t, std::uint8_t>(
      dtype == DType::boolean ? DType::uint8 : dtype, body);
}

/// Passes the types of values and of their sums. Integers are unsigned, so that their sums wrap.
template <class Body>
POINTKIT_INLINE void visit_summed(DType dtype, DType sum_dtype, const Body& body) {
  const auto widen = [&]<class T> { body.template operator()<T, Widened<T>>(); };
  if (!is_float(dtype)) {
    visit_dtype<std::uint32_t, std::uint64_t>(unsigned_like(dtype), widen);
  } else if (sum_dtype == widened(dtype)) {
    visit_float(dtype, widen);
  } else {
    body.template operator()<float, double>();
  }
}

/// Passes the number of dimensions as a constant where it has tuned code, and 0 elsewhere.
template <class Body>
POINTKIT_INLINE decltype(auto) visit_dims(std::int64_t dims, const Body& body) {
  if (dims == 3) return body.template operator()<3>();
  if (dims == 2) return body.template operator()<2>();
  return body.template operator()<0>();
}

}  // namespace pointkit
