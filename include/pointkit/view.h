#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "pointkit/dtype.h"

namespace pointkit {

using Shape = std::vector<std::int64_t>;

/// The device of an array in the host's memory. Those from 0 up are CUDA's.
inline constexpr int kHost = -1;

/// A packed, row-major array that the caller owns and an operator reads. All arrays of a call are
/// on one device, where it then runs; counts may also be on the host.
class ConstView {
 public:
  /// @throws ValueError if an extent is negative, or `data` is misaligned, or null and not empty
  ConstView(const void* data, DType dtype, Shape shape, int device = kHost);

  template <class T = void>
  [[nodiscard]] const T* data() const {
    return static_cast<const T*>(data_);
  }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape_.size()); }
  /// The length of one axis; -1 is the last.
  [[nodiscard]] std::int64_t extent(int axis) const {
    return shape_[static_cast<std::size_t>(axis < 0 ? axis + rank() : axis)];
  }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  const void* data_;
  DType dtype_;
  int device_;
  Shape shape_;
  std::int64_t size_ = 1;
};

/// How an array of shape (..., C, D, H, W) lies in memory, for the operators that ask.
enum class MemoryFormat : std::uint8_t {
  packed,
  channels_last  ///< as a packed (..., D, H, W, C) does
};

/// An array that an operator overwrites. It must not overlap another argument of the call.
class View : public ConstView {
 public:
  View(void* data, DType dtype, Shape shape, int device = kHost)
      : ConstView(data, dtype, std::move(shape), device) {}

  template <class T = void>
  [[nodiscard]] T* mutable_data() const {
    return const_cast<T*>(data<T>());
  }
};

namespace detail {
void require_size(const ConstView& view, std::size_t container_size);
}

/// Views the memory at `data`: a View, or a ConstView if the elements are const.
template <class T>
auto view(T* data, Shape shape, int device = kHost) {
  using Result = std::conditional_t<std::is_const_v<T>, ConstView, View>;
  return Result(data, dtype_of<std::remove_const_t<T>>(), std::move(shape), device);
}

/// Views a vector, array or span. @throws ValueError if `shape` does not match its size
template <std::ranges::contiguous_range Container>
  requires std::ranges::borrowed_range<Container>
auto view(Container&& container, Shape shape) {
  auto result = view(std::ranges::data(container), std::move(shape));
  detail::require_size(result, std::ranges::size(container));
  return result;
}

/// Views a vector, array or span as one-dimensional.
template <std::ranges::contiguous_range Container>
  requires std::ranges::borrowed_range<Container>
auto view(Container&& container) {
  return view(std::ranges::data(container), {std::ranges::ssize(container)});
}

}  // namespace pointkit
