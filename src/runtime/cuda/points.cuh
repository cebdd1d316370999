#pragma once

#include <cmath>
#include <cstdint>

#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/elements.cuh"

namespace pointkit::cuda {

template <class T>
__device__ bool is_finite_number(T value) {
  return value > -kInfinity<T> && value < kInfinity<T>;
}

template <class T>
__device__ T length_term(Norm norm, T offset) {
  return norm == Norm::l1 ? std::abs(offset) : offset * offset;
}

/// The points of a batch of clouds.
template <class T>
struct Points {
  Floats<T> coordinates;
  std::int64_t dims;
  CloudRows clouds;

  Points(const ConstView& array, const CloudRows& rows)
      : coordinates(array), dims(array.extent(-1)), clouds(rows) {}

  __device__ T operator()(std::int64_t row, std::int64_t axis) const {
    return coordinates[row * dims + axis];
  }

  [[nodiscard]] __device__ bool is_finite(std::int64_t row) const {
    bool finite = true;
    for (std::int64_t axis = 0; axis < dims; ++axis) finite &= is_finite_number((*this)(row, axis));
    return finite;
  }
};

}  // namespace pointkit::cuda
