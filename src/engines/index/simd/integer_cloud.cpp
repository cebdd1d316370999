#include "engines/index/simd/integer_cloud.h"

#include <cstring>

#include "core/dispatch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {
namespace {

/// No row is longer, so a squared distance between two fits 31 bits with room for the margin.
constexpr double kIntegerRadius = 16000;

template <class T>
bool round_clouds(const std::array<SpatialIndex, 2>& clouds,
                  const std::array<IntegerCloud, 2>& out) {
  const std::int64_t dims = clouds[0].dims;
  const int sides = out[0].rows == out[1].rows ? 1 : 2;
  const auto for_each_record = [&](const auto& body) __attribute__((always_inline)) {
    for (int side = 0; side < sides; ++side) {
      for (std::int64_t i = 0; i < clouds[side].block_count() * kBlockSize; ++i)
        body(static_cast<const T*>(clouds[side].records) + i * record_size(dims), out[side].row(i));
    }
  };
  // Any centre is right. A running mean keeps the radius small, and is not lost in a large offset.
  std::array<T, kMostFilteredDims> centre;
  std::memset(centre.data(), 0, dims * sizeof(T));
  T count = 0;
  for_each_record([&](const T* record, std::int32_t* /*row*/) {
    const T share = 1 / ++count;
#pragma omp simd
    for (std::int64_t axis = 0; axis < dims; ++axis)
      centre[axis] += (record[axis] - centre[axis]) * share;
  });
  T most = 0;
  for_each_record([&](const T* record, std::int32_t* /*row*/) {
    T square = 0;
#pragma omp simd reduction(+ : square)
    for (std::int64_t axis = 0; axis < dims; ++axis)
      square += (record[axis] - centre[axis]) * (record[axis] - centre[axis]);
    most = square <= most ? most : square < kInfinity<T> ? square : kInfinity<T>;
  });
  if (!(most > T{1e-20F} && most < T{1e36F})) return false;

  const auto scale = static_cast<T>(kIntegerRadius / __builtin_sqrt(most));
  std::array<std::int16_t, kMostFilteredDims + 1> rounded;
  rounded[dims] = 0;
  for_each_record([&](const T* record, std::int32_t* row) {
    std::int32_t square = 0;
#pragma omp simd reduction(+ : square)
    for (std::int64_t axis = 0; axis < dims; ++axis) {
      // A conversion cuts towards zero, so the value is made positive first.
      constexpr int kShift = 1 << 14;
      const std::int32_t whole =
          static_cast<std::int32_t>((record[axis] - centre[axis]) * scale + T{kShift + 0.5}) -
          kShift;
      rounded[axis] = static_cast<std::int16_t>(whole);
      square += whole * whole;
    }
    std::memcpy(row, rounded.data(), out[0].words * sizeof(*row));
    row[out[0].words] = square;
  });
  return true;
}

}  // namespace

template <>
bool round_to_integers<kIsa>(const std::array<SpatialIndex, 2>& clouds,
                             const std::array<IntegerCloud, 2>& out) {
  return visit_real(clouds[0].dtype, [&]<class T> { return round_clouds<T>(clouds, out); });
}

}  // namespace pointkit::cpu::simd
