#include <bit>

#include "core/dispatch.h"
#include "engines/scatter/cuda/scatter_add.cuh"

namespace pointkit::cuda {
namespace {

void sort_by_row(const Gpu& gpu, const Lookup& lookup, std::int64_t entry_count,
                 SortablePairs<std::uint32_t>& pairs) {
  std::uint32_t* rows = pairs.keys();
  std::uint32_t* entries = pairs.values();
  for_each(gpu, entry_count, [=] __device__(std::int64_t entry) {
    const std::int64_t row = lookup[entry];
    rows[entry] = static_cast<std::uint32_t>(row < 0 ? lookup.to.row_count : row);
    entries[entry] = static_cast<std::uint32_t>(entry);
  });
  pairs.sort(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(lookup.to.row_count))));
}

void find_starts(const Gpu& gpu, const SortedEntries::Arrays& sorted, std::uint32_t* starts) {
  for_each(gpu, sorted.row_count + 1, [=] __device__(std::int64_t row) {
    starts[row] = static_cast<std::uint32_t>(partition_point(
        sorted.entry_count, [&](std::int64_t i) { return sorted.row_at(i) < row; }));
  });
}

template <class T, class Sum>
void add_typed_rows(const Gpu& gpu, const SortedEntries::Arrays& sorted, const T* values,
                    std::int64_t width, T* out, bool averages) {
  scatter_add<Sum>(
      gpu, sorted, width,
      [=] __device__(std::int64_t entry, std::int64_t /*row*/, std::int64_t column) -> Sum {
        return convert<Sum>(values[entry * width + column]);
      },
      [=] __device__(std::int64_t row, std::int64_t column, Sum sum) {
        if (averages) sum /= static_cast<Sum>(sorted.positions_of(row).size());
        out[row * width + column] = convert<T>(sum);
      });
}

}  // namespace

SortedEntries::SortedEntries(const Gpu& gpu, const Lookup& lookup, std::int64_t entry_count)
    : pairs_(gpu, entry_count), starts_(gpu, lookup.to.row_count + 1) {
  sort_by_row(gpu, lookup, entry_count, pairs_);
  arrays_ = {entry_count, lookup.to.row_count, pairs_.keys(), pairs_.values(), starts_.data()};
  find_starts(gpu, arrays_, starts_.data());
}

void add_rows(const Gpu& gpu, const SortedEntries::Arrays& sorted, const void* values,
              DType sum_dtype, const View& out, bool averages) {
  visit_summed(out.dtype(), sum_dtype, [&]<class T, class Sum> {
    add_typed_rows<T, Sum>(gpu, sorted, static_cast<const T*>(values),
                           out.size() / sorted.row_count, out.mutable_data<T>(), averages);
  });
}

}  // namespace pointkit::cuda
