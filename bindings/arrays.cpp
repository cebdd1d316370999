#include "arrays.h"

#include <nanobind/ndarray.h>

#include <array>
#include <utility>

#include "pointkit/error.h"

namespace nb = nanobind;

namespace pointkit::bindings {
namespace {

DType to_dtype(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  constexpr std::array<std::pair<Code, DType>, 13> kCodes = {{
      {Code::Float, DType::float32},
      {Code::Int, DType::int64},
      {Code::Int, DType::int32},
      {Code::Float, DType::float64},
      {Code::Float, DType::float16},
      {Code::Bfloat, DType::bfloat16},
      {Code::Bool, DType::boolean},
      {Code::Int, DType::int8},
      {Code::Int, DType::int16},
      {Code::UInt, DType::uint8},
      {Code::UInt, DType::uint16},
      {Code::UInt, DType::uint32},
      {Code::UInt, DType::uint64},
  }};
  for (const auto& [code, candidate] : kCodes) {
    if (static_cast<Code>(dtype.code) == code && dtype.bits == 8 * size_of(candidate)) {
      return candidate;
    }
  }
  throw TypeError("pointkit: unsupported dtype");
}

// No element type and no conversion: with either, nanobind could hand over a temporary copy.
template <class Result, class... Access>
Result to_view(nb::handle object) {
  const bool is_bfloat16 = nb::isinstance<nb::tuple>(object);
  const auto array = nb::cast<nb::ndarray<Access..., nb::c_contig, nb::device::cpu>>(
      is_bfloat16 ? nb::handle(object[0]) : object, false);
  return {array.data(), is_bfloat16 ? DType::bfloat16 : to_dtype(array.dtype()),
          Shape(array.shape_ptr(), array.shape_ptr() + array.ndim())};
}

}  // namespace

ConstView input(nb::handle array) { return to_view<ConstView, nb::ro>(array); }

View output(nb::handle array) { return to_view<View>(array); }

std::optional<ConstView> optional_input(nb::handle array) {
  return array.is_none() ? std::nullopt : std::optional(input(array));
}

std::optional<View> optional_output(nb::handle array) {
  return array.is_none() ? std::nullopt : std::optional(output(array));
}

}  // namespace pointkit::bindings
