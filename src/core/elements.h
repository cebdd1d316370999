#pragma once

#include <cstddef>
#include <cstdint>

#include "core/inline.h"
#include "pointkit/dtype.h"
#include "pointkit/view.h"

namespace pointkit {

/// A pointer that knows its dtype: what a kernel needs of a view.
template <class Void>
struct BasicElements {
  Void* data;
  DType dtype;

  template <class T>
  [[nodiscard]] POINTKIT_INLINE auto* as() const {
    return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(data);
  }
  [[nodiscard]] POINTKIT_INLINE BasicElements operator+(std::int64_t count) const {
    return {as<std::byte>() + count * size_of(dtype), dtype};
  }
};

using Source = BasicElements<const void>;
using Target = BasicElements<void>;

inline Source source(const ConstView& view) { return {view.data(), view.dtype()}; }
inline Target target(const View& view) { return {view.mutable_data(), view.dtype()}; }

template <class T>
POINTKIT_INLINE Source source(const T* data) {
  return {data, dtype_of<T>()};
}
template <class T>
POINTKIT_INLINE Target target(T* data) {
  return {data, dtype_of<T>()};
}

}  // namespace pointkit
