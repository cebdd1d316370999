#include <array>

#include "core/dispatch.h"
#include "ops/gather/simd/group_points.h"
#include "runtime/simd/convert.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd {
namespace {

// Sums that are rounded in one go.
constexpr std::int64_t kSumsAtOnce = 512;

template <class T>
POINTKIT_INLINE void add_scaled(Widened<T> weight, const T* values, std::int64_t count,
                                Widened<T>* sums) {
  using Sum = Widened<T>;
  std::int64_t i = 0;
  for (; i + kLanes<Sum> <= count; i += kLanes<Sum>)
    (load(sums + i) + weight * load_as<Sum>(values + i)).store_unaligned(sums + i);
  for (; i < count; ++i) sums[i] += weight * convert<Sum>(values[i]);
}

// In as many interleaved sums as the widest vector has, so that every instruction set adds alike.
template <class T>
POINTKIT_INLINE Widened<T> dot(const T* a, const T* b, std::int64_t count) {
  using Sum = Widened<T>;
  constexpr int kSums = kLanes<Sum, 64>;
  std::array<Sum, kSums> sums = {};
  std::int64_t i = 0;
  for (; i + kSums <= count; i += kSums) {
    for (int lane = 0; lane < kSums; lane += kLanes<Sum>) {
      (load(&sums[lane]) + load_as<Sum>(a + i + lane) * load_as<Sum>(b + i + lane))
          .store_unaligned(&sums[lane]);
    }
  }
  Sum total = 0;
  for (; i < count; ++i) total += convert<Sum>(a[i]) * convert<Sum>(b[i]);
#pragma GCC unroll 4
  for (int half = kSums / 2; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
  }
  return total + sums[0];
}

}  // namespace

template <>
void weigh_rows<kIsa>(const RowSource& from, const Weighted& weighted, Range centres, Target y) {
  const std::int64_t channels = weighted.channels;
  visit_float(y.dtype, [&]<class T> {
    std::array<Widened<T>, kSumsAtOnce> sums;
    for (auto first = centres.begin * channels; first < centres.end * channels;
         first += kSumsAtOnce) {
      const std::int64_t end = smaller(first + kSumsAtOnce, centres.end * channels);
      for (auto& sum : sums) sum = 0;
      for (std::int64_t centre = first / channels; centre * channels < end; ++centre) {
        const Range part = {larger(first, centre * channels),
                            smaller(end, (centre + 1) * channels)};
        for (auto entry = centre * weighted.slots; entry < (centre + 1) * weighted.slots; ++entry) {
          const std::int64_t index = from.indices[entry];
          if (index < 0) continue;
          add_scaled(weighted.weights.as<Widened<T>>()[entry],
                     from.rows.as<T>() + ((index - centre) * channels + part.begin), part.size(),
                     &sums[part.begin - first]);
        }
      }
      convert_elements<kIsa>(source(sums.data()), end - first, y + first);
    }
  });
}

template <>
void multiply_rows<kIsa>(const RowSource& from, const Weighted& weighted, Source grad_y,
                         Range centres, Target products) {
  const std::int64_t channels = weighted.channels;
  const Range entries = {centres.begin * weighted.slots, centres.end * weighted.slots};
  visit_float(grad_y.dtype, [&]<class T> {
    std::array<Widened<T>, kSumsAtOnce> sums;
    for (auto first = entries.begin; first < entries.end; first += kSumsAtOnce) {
      const std::int64_t count = smaller(kSumsAtOnce, entries.end - first);
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t index = from.indices[first + i];
        sums[i] = index < 0
                      ? 0
                      : dot(from.rows.as<T>() + index * channels,
                            grad_y.as<T>() + (first + i) / weighted.slots * channels, channels);
      }
      convert_elements<kIsa>(source(sums.data()), count, products + first);
    }
  });
}

template <>
void add_weighted_rows<kIsa>(const Weighted& weighted, Source grad_y, Range columns,
                             const Picks& picks, Target sums) {
  visit_float(grad_y.dtype, [&]<class T> {
    for (int k = 0; k < picks.count; ++k) {
      const std::int64_t entry = picks.entries[k];
      add_scaled(weighted.weights.as<Widened<T>>()[entry],
                 grad_y.as<T>() + entry / weighted.slots * weighted.channels + columns.begin,
                 columns.size(), sums.as<Widened<T>>() + picks.rows[k] * columns.size());
    }
  });
}

}  // namespace pointkit::cpu::simd
