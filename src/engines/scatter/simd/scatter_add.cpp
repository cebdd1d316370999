#include "engines/scatter/simd/scatter_add.h"

#include "core/dispatch.h"
#include "core/range.h"
#include "engines/scatter/simd/extremes.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/add_row.h"

namespace pointkit::cpu::simd {
namespace {

template <class Index>
int pick(const Index* indices, Range entries, Range rows, Picks& picks) {
  constexpr int kAtOnce = 32;
  const auto row_of = [&](std::int64_t entry) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(indices[entry]) - rows.begin);
  };
  std::int64_t count = 0;
  std::int64_t entry = entries.begin;
  // Vectors, for as long as every entry is picked.
  for (; entry + kAtOnce <= entries.end; entry += kAtOnce, count += kAtOnce) {
    prefetch(indices + entry, kStreamAheadBytes, kAtOnce * sizeof(Index));
    std::int64_t outside = 0;
#pragma omp simd reduction(| : outside)
    for (std::int64_t i = 0; i < kAtOnce; ++i) {
      picks.entries[count + i] = entry + i;
      picks.rows[count + i] = row_of(entry + i);
      outside |= in_range(row_of(entry + i), rows.size()) ? 0 : 1;
    }
    if (outside != 0) break;
  }
  // Without a branch, which would be unpredictable wherever rows are split.
#pragma GCC unroll 4
  for (; entry < entries.end; ++entry) {
    const std::int64_t row = row_of(entry);
    prefetch(indices + entry, kStreamAheadBytes);
    picks.entries[count] = entry;
    picks.rows[count] = row;
    count += in_range(row, rows.size()) ? 1 : 0;
  }
  return static_cast<int>(count);
}

// Rows that fill no vector.
template <int Width, class T, class Sum>
void add_narrow(const T* values, std::int64_t stride, const Picks& picks, Sum* sums) {
  for (int k = 0; k < picks.count; ++k) {
    const T* row = values + picks.entries[k] * stride;
    Sum* sum = sums + picks.rows[k] * Width;
    for (int i = 0; i < Width; ++i) sum[i] += convert<Sum>(row[i]);
  }
}

template <class T, class Sum>
void add_picked(const T* values, std::int64_t stride, std::int64_t width, const Picks& picks,
                Sum* sums) {
  if (width == 1) return add_narrow<1>(values, stride, picks, sums);
  if (width == 2) return add_narrow<2>(values, stride, picks, sums);
  if (width == 3) return add_narrow<3>(values, stride, picks, sums);
  const int count = picks.count;
  for (int k = 0; k < count; ++k) {
    const Sum* ahead = sums + picks.rows[smaller(k + kShortRowsAhead, count - 1)] * width;
    prefetch(ahead);
    prefetch(ahead + width - 1);
    prefetch(values + picks.entries[k] * stride, kStreamAheadBytes);
    add_row(values + picks.entries[k] * stride, width, sums + picks.rows[k] * width);
  }
}

template <bool IsMax, class T>
void improve_picked(const T* values, std::int64_t stride, std::int64_t width, const Picks& picks,
                    T* extremes, std::int32_t* marks) {
  const int count = picks.count;
  for (int k = 0; k < count; ++k) {
    const std::int64_t ahead = smaller(k + kRowsAhead, count - 1);
    prefetch(extremes + picks.rows[ahead] * stride);
    prefetch(marks + picks.rows[ahead] * width);
    prefetch(values + picks.entries[ahead] * stride);
    const std::int64_t entry = picks.entries[k];
    std::int32_t* own = marks + picks.rows[k] * width;
    improve_row(values + entry * stride, width, *own == 0, IsMax,
                static_cast<std::int32_t>(entry + 1), extremes + picks.rows[k] * stride, own);
  }
}

}  // namespace

template <>
void pick_entries<kIsa>(Source indices, Range entries, Range rows, Picks& picks) {
  picks.count = visit_index(
      indices.dtype, [&]<class Index> { return pick(indices.as<Index>(), entries, rows, picks); });
}

template <>
void add_rows<kIsa>(Source values, std::int64_t stride, std::int64_t width, const Picks& picks,
                    Target sums) {
  visit_summed(values.dtype, sums.dtype, [&]<class T, class Sum> {
    add_picked(values.as<T>(), stride, width, picks, sums.as<Sum>());
  });
}

template <>
void improve_rows<kIsa>(Source values, std::int64_t stride, std::int64_t width, const Picks& picks,
                        bool is_max, Target extremes, std::int32_t* marks) {
  visit_ordered(values.dtype, [&]<class T> {
    const auto improve = is_max ? improve_picked<true, T> : improve_picked<false, T>;
    improve(values.as<T>(), stride, width, picks, extremes.as<T>(), marks);
  });
}

}  // namespace pointkit::cpu::simd
