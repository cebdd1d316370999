#include "engines/sort/simd/runs.h"

#include <cstring>

#include "core/dispatch.h"
#include "engines/scatter/simd/extremes.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/add_row.h"

namespace pointkit::cpu::simd {
namespace {

template <class T>
POINTKIT_INLINE void prefetch_member(const T* values, std::int64_t width, const RunArrays& arrays,
                                     std::int64_t position) {
  constexpr std::int64_t kMostBytes = 512;  // from there on, the hardware follows
  const T* row =
      values + arrays.entry_at(smaller(position + kRowsAhead, arrays.entry_count - 1)) * width;
  prefetch(row, 0, smaller(width * static_cast<std::int64_t>(sizeof(T)), kMostBytes));
}

// One loop over all members: a loop for each run would mispredict at the end of most.
template <int Width, class T, class Sum>
void add_members(const T* values, std::int64_t any_width, const RunArrays arrays, Range runs,
                 bool averages, Sum* sums) {
  const std::int64_t width = Width > 0 ? Width : any_width;
  std::memset(sums, 0, runs.size() * width * sizeof(Sum));
  const std::int64_t end = arrays.starts[runs.end];
  for (std::int64_t i = arrays.starts[runs.begin]; i < end; ++i) {
    prefetch_member(values, width, arrays, i);
    add_row(values + arrays.entry_at(i) * width, width,
            sums + (arrays.run_at(i) - runs.begin) * width);
  }
  if constexpr (std::is_floating_point_v<Sum>) {
    for (std::int64_t run = runs.begin; averages && run < runs.end; ++run, sums += width) {
      const auto size = static_cast<Sum>(arrays.size(run));
      for (std::int64_t column = 0; column < width; ++column) sums[column] /= size;
    }
  }
}

template <class T>
void pick_members(const T* values, std::int64_t width, const RunArrays arrays, Range runs,
                  bool is_max, T* extremes, std::int32_t* winners) {
  for (std::int64_t run = runs.begin; run < runs.end; ++run, extremes += width, winners += width) {
    const std::int64_t first = arrays.starts[run];
    const std::int64_t end = arrays.starts[run + 1];
    for (std::int64_t i = first; i < end; ++i) {
      prefetch_member(values, width, arrays, i);
      const auto entry = static_cast<std::int32_t>(arrays.entry_at(i));
      improve_row(values + entry * width, width, i == first, is_max, entry, extremes, winners);
    }
  }
}

}  // namespace

template <>
std::int64_t count_runs<kIsa>(const std::uint64_t* items, const SortedPart& part) {
  const auto [begin, end] = part.positions;
  const int shift = part.shift;
  std::int64_t count = (items[begin] ^ part.before) >> shift != 0 ? 1 : 0;
  for (std::int64_t i = begin + 1; i < end; ++i)
    count += (items[i] ^ items[i - 1]) >> shift != 0 ? 1 : 0;
  return count;
}

template <>
void number_runs<kIsa>(std::uint64_t* items, const SortedPart& part, std::uint32_t* starts,
                       std::uint64_t* keys) {
  const int shift = part.shift;
  const std::uint64_t entry_mask = (std::uint64_t{1} << shift) - 1;
  const auto member = [](std::int64_t run, std::uint64_t entry) {
    return static_cast<std::uint64_t>(run) << 32U | entry;
  };
  std::uint64_t before = part.before;
  std::int64_t i = part.positions.begin;
  // Without a branch: a run's start is overwritten until it is the right one.
  for (auto [next, end] = part.runs; next < end; ++i) {
    const std::uint64_t item = items[i];
    starts[next] = static_cast<std::uint32_t>(i);
    keys[next] = item >> shift;
    next += (item ^ before) > entry_mask ? 1 : 0;
    items[i] = member(next - 1, item & entry_mask);
    before = item;
  }
  const auto last = part.runs.end - 1;
  for (const auto end = part.positions.end; i < end; ++i)
    items[i] = member(last, items[i] & entry_mask);
}

template <>
void add_runs<kIsa>(Source values, std::int64_t width, const RunArrays& arrays, Range runs,
                    Reduce reduce, Target sums) {
  visit_summed(values.dtype, sums.dtype, [&]<class T, class Sum> {
    const auto add = [&]<int Width> {
      add_members<Width>(values.as<T>(), width, arrays, runs, reduce == Reduce::mean,
                         sums.as<Sum>());
    };
    // Single values, points, and points with an intensity.
    if constexpr (std::is_same_v<Sum, double>) {
      if (width == 1) return add.template operator()<1>();
      if (width == 3) return add.template operator()<3>();
      if (width == 4) return add.template operator()<4>();
    }
    add.template operator()<0>();
  });
}

template <>
void pick_extremes<kIsa>(Source values, std::int64_t width, const RunArrays& arrays, Range runs,
                         Reduce reduce, Target extremes, std::int32_t* winners) {
  visit_ordered(values.dtype, [&]<class T> {
    pick_members(values.as<T>(), width, arrays, runs, reduce == Reduce::max, extremes.as<T>(),
                 winners);
  });
}

}  // namespace pointkit::cpu::simd
