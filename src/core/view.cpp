#include "pointkit/view.h"

#include <utility>

#include "core/extents.h"
#include "core/range.h"
#include "pointkit/error.h"

namespace pointkit {

ConstView::ConstView(const void* data, DType dtype, Shape shape, int device)
    : data_(data), dtype_(dtype), device_(device), shape_(std::move(shape)) {
  if (device < kHost) throw ValueError("view: there is no device " + std::to_string(device));
  // Zero extents are left out of the bound, so that no product of extents can overflow.
  std::int64_t bytes = size_of(dtype);
  for (const std::int64_t extent : shape_) {
    if (extent < 0 || __builtin_mul_overflow(bytes, larger(extent, 1), &bytes)) {
      throw ValueError("view: no array has the shape " + to_string(shape_));
    }
    size_ *= extent;
  }
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  if (size_ > 0 && (address == 0 || address % size_of(dtype) != 0)) {
    throw ValueError("view: data is null, or not aligned for " + std::string(name_of(dtype)));
  }
}

void detail::require_size(const ConstView& view, std::size_t container_size) {
  if (std::cmp_equal(view.size(), container_size)) return;
  throw ValueError("view: the shape " + to_string(view.shape()) + " has " +
                   std::to_string(view.size()) + " elements, but the container has " +
                   std::to_string(container_size));
}

}  // namespace pointkit
