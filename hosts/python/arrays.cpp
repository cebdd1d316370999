#include "arrays.h"

#include <nanobind/ndarray.h>

#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <utility>

#include "pointkit/error.h"
#include "runtime/cpu/scratch.h"

namespace nb = nanobind;

namespace pointkit::python {
namespace {

DType to_dtype(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  constexpr std::array<std::pair<Code, DType>, 12> kCodes = {{
      {Code::Float, DType::float32},
      {Code::Int, DType::int64},
      {Code::Int, DType::int32},
      {Code::Float, DType::float64},
      {Code::Float, DType::float16},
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

}  // namespace

bool is_ready(nb::handle array) {
  if (std::string_view(Py_TYPE(array.ptr())->tp_name) != "numpy.ndarray") return false;
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return false;
  }
  // NumPy puts a prefix on the format of a misaligned or byte-swapped array.
  const bool ready = buffer.len > 0 && std::strchr("fldie?bhqBHILQ", buffer.format[0]) != nullptr;
  PyBuffer_Release(&buffer);
  return ready;
}

DType dtype_named(std::string_view name) {
  for (int code = 0; code <= static_cast<int>(DType::float64); ++code) {
    if (name_of(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  throw TypeError("pointkit: there is no dtype " + std::string(name));
}

View to_view(nb::handle array) {
  if (nb::isinstance<nb::tuple>(array)) {
    const auto parts = nb::borrow<nb::tuple>(array);
    const auto extents = nb::borrow<nb::tuple>(parts[2]);
    Shape shape(extents.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = nb::cast<std::int64_t>(extents[axis]);
    }
    return {PyLong_AsVoidPtr(parts[0].ptr()), static_cast<DType>(nb::cast<int>(parts[1])),
            std::move(shape), nb::cast<int>(parts[3])};
  }
  // No element type and no conversion: with either, nanobind could hand over a temporary copy.
  // Asking for write access is slower, and needless for outputs that Python has just allocated.
  const auto packed = nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(array, false);
  return {const_cast<void*>(packed.data()), to_dtype(packed.dtype()),
          Shape(packed.shape_ptr(), packed.shape_ptr() + packed.ndim())};
}

nb::object cached_bytes(std::size_t count) {
  struct Block {
    explicit Block(std::size_t count)
        : bytes(count), data(cpu::default_scratch()->allocate(count, cpu::kCacheLine)) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() { cpu::default_scratch()->deallocate(data, bytes, cpu::kCacheLine); }

    std::size_t bytes;
    void* data;
  };
  auto block = std::make_unique<Block>(count);
  const nb::capsule owner(block.get(),
                          [](void* freed) noexcept { delete static_cast<Block*>(freed); });
  return nb::ndarray<nb::numpy, std::uint8_t>(block.release()->data, {count}, owner).cast();
}

}  // namespace pointkit::python
