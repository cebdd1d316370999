#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <tuple>

#include <cuda_runtime.h>

#include "core/half.h"
#include "pointkit/view.h"

namespace pointkit::cuda {

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

/// An int32 or int64 array. The branch is the same for all threads, and halves the kernels to
/// build.
class Integers {
 public:
  Integers(const void* data, DType dtype)
      : data_(const_cast<void*>(data)), wide_(dtype == DType::int64) {}
  explicit Integers(const ConstView& array) : Integers(array.data(), array.dtype()) {}

  __device__ std::int64_t operator[](std::int64_t i) const {
    return wide_ ? static_cast<std::int64_t*>(data_)[i] : static_cast<std::int32_t*>(data_)[i];
  }
  __device__ void set(std::int64_t i, std::int64_t value) const {
    if (wide_) {
      static_cast<std::int64_t*>(data_)[i] = value;
    } else {
      static_cast<std::int32_t*>(data_)[i] = static_cast<std::int32_t>(value);
    }
  }

 private:
  void* data_;
  bool wide_;
};

/// An array of any dtype, for copying. An int32 widens to the same int64.
class AnyElements {
 public:
  explicit AnyElements(const ConstView& array)
      : data_(const_cast<void*>(array.data())), bytes_(static_cast<int>(size_of(array.dtype()))) {}

  __device__ std::int64_t operator[](std::int64_t i) const {
    std::int64_t bits = 0;
    visit([&](const auto* data) { bits = data[i]; });
    return bits;
  }
  __device__ void set(std::int64_t i, std::int64_t bits) const {
    visit([&]<class Stored>(Stored* data) { data[i] = static_cast<Stored>(bits); });
  }

 private:
  template <class Body>
  __device__ void visit(const Body& body) const {
    if (bytes_ == 4) return body(static_cast<std::int32_t*>(data_));
    if (bytes_ == 8) return body(static_cast<std::int64_t*>(data_));
    if (bytes_ == 2) return body(static_cast<std::uint16_t*>(data_));
    body(static_cast<std::uint8_t*>(data_));
  }

  void* data_;
  int bytes_;
};

/// An array of any float dtype that is no wider than `Widest`, seen as T.
template <class T, class Widest = T>
class Floats {
 public:
  explicit Floats(const ConstView& array)
      : data_(const_cast<void*>(array.data())), dtype_(array.dtype()) {}

  __device__ T operator[](std::int64_t i) const {
    T value;
    visit([&](const auto* data) { value = convert<T>(data[i]); });
    return value;
  }
  __device__ void set(std::int64_t i, T value) const {
    visit([&]<class Stored>(Stored* data) { data[i] = convert<Stored>(value); });
  }

 private:
  template <class Body>
  __device__ void visit(const Body& body) const {
    if (dtype_ == DType::float32) {
      body(static_cast<float*>(data_));
    } else if (sizeof(Widest) == sizeof(double) && dtype_ == DType::float64) {
      body(static_cast<Widest*>(data_));
    } else if (dtype_ == DType::float16) {
      body(static_cast<Float16*>(data_));
    } else {
      body(static_cast<BFloat16*>(data_));
    }
  }

  void* data_;
  DType dtype_;
};

/// The widest load or store of a thread.
constexpr int kPackBytes = 16;

template <class T>
constexpr int kPackSize = kPackBytes / sizeof(T);

/// Elements that move in one instruction.
template <class T, int Size = kPackSize<T>>
struct alignas(Size * sizeof(T)) Pack {
  // Without the intrinsics below, nvcc may move the elements one by one.
  using Bits = std::tuple_element_t<std::bit_width(Size * sizeof(T)) - 2,
                                    std::tuple<std::uint16_t, std::uint32_t, std::uint64_t, uint4>>;

  std::array<T, Size> elements;

  static bool can_start_at(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % sizeof(Pack) == 0;
  }
  /// From an array that the kernel does not write.
  __device__ static Pack load(const T* from) {
    return std::bit_cast<Pack>(__ldg(reinterpret_cast<const Bits*>(from)));
  }
  __device__ void store(T* to) const {
    __stwb(reinterpret_cast<Bits*>(to), std::bit_cast<Bits>(*this));
  }
};

}  // namespace pointkit::cuda
