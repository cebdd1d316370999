#pragma once

#include <cstdint>

#include "core/dispatch.h"
#include "core/reduce.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

template <class Body>
POINTKIT_INLINE void visit_ordered(DType dtype, const Body& body) {
  visit_dtype<float, Float16, BFloat16, double, std::int32_t, std::int64_t>(dtype, body);
}

/// Takes each value of `row` that beats its extreme, and puts `mark` beside it. Before the first
/// row, `extremes` and `marks` may hold anything.
template <class T>
POINTKIT_INLINE void improve_row(const T* row, std::int64_t width, bool is_first, bool is_max,
                                 std::int32_t mark, T* extremes, std::int32_t* marks) {
  std::int64_t done = 0;
  if constexpr (std::is_same_v<T, float>) {
    // stays_best by hand: compilers branch on `is_first`, which cannot be predicted.
    const auto is_later = Vector<T>(is_first ? T{0} : T{1}) != T{0};
    for (; done + kLanes<T> <= width; done += kLanes<T>) {
      const auto value = load(row + done);
      const auto best = load(extremes + done);
      const auto stays = ((is_max ? value <= best : value >= best) | xsimd::isnan(best)) & is_later;
      xsimd::select(stays, best, value).store_unaligned(extremes + done);
      xsimd::select(xsimd::batch_bool_cast<std::int32_t>(stays), load(marks + done),
                    Vector<std::int32_t>(mark))
          .store_unaligned(marks + done);
    }
  }
#pragma omp simd
  for (std::int64_t column = done; column < width; ++column) {
    const auto value = convert<Widened<T>>(row[column]);
    const auto best = convert<Widened<T>>(extremes[column]);
    const bool stays = stays_best(best, value, is_max) & !is_first;
    marks[column] = stays ? marks[column] : mark;
    if constexpr (kIsHalf<T>) {
      extremes[column].bits = stays ? extremes[column].bits : row[column].bits;
    } else {
      extremes[column] = stays ? best : value;
    }
  }
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
