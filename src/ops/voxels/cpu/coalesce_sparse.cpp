#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "ops/voxels/backend.h"
#include "runtime/cpu/prefetch.h"

namespace pointkit::cpu {
namespace {

constexpr std::int64_t kNoEntry = INT64_MAX;

template <class From, class To>
void copy_coordinates(const From* from, std::int64_t width, const std::int64_t* first_entries,
                      Range rows, To* to) {
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::int64_t ahead = first_entries[smaller(row + kRowsAhead, rows.end - 1)];
    if (ahead != kNoEntry) prefetch(from + ahead * width);
    const std::int64_t entry = first_entries[row];
    for (std::int64_t axis = 0; axis < width; ++axis) {
      to[row * width + axis] = entry == kNoEntry ? -1 : static_cast<To>(from[entry * width + axis]);
    }
  }
}

}  // namespace

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void coalesce_sparse<Device::cpu>(const ConstView& unique_indices, const ConstView& indices,
                                  const ConstView& values, const View& new_indices,
                                  const View& new_values, const Context& context) {
  const std::int64_t row_count = new_values.extent(0);
  const std::int64_t width = new_values.size() / row_count;
  const std::array<Segment, 1> all = {{{{0, unique_indices.size()}, {0, row_count}}}};
  const DType sum_dtype = coalesced_sum(values.dtype());

  const Scratch<std::int64_t> first_entries(context, row_count);
  std::fill_n(first_entries.data(), row_count, kNoEntry);
  const AddRows add_values(source(values), width);
  const RoundSums round_values(target(new_values), width);
  // The owner of a row's first columns also looks after its coordinates.
  const auto add = [&](const Share& share, const simd::Picks& picks, Target sums) {
    add_values(share, picks, sums);
    if (share.columns.begin > 0) return;
    std::int64_t* first = first_entries.data() + share.rows.begin;
    for (int k = 0; k < picks.count; ++k) {
      prefetch(first + picks.rows[smaller(k + kShortRowsAhead, picks.count - 1)]);
      first[picks.rows[k]] = smaller(first[picks.rows[k]], picks.entries[k]);
    }
  };
  const auto finish = [&](const Share& share, Target sums) {
    round_values(share, sums);
    if (share.columns.begin > 0) return;
    visit_index(indices.dtype(), [&]<class From> {
      visit_index(new_indices.dtype(), [&]<class To> {
        copy_coordinates(indices.data<From>(), indices.extent(1), first_entries.data(), share.rows,
                         new_indices.mutable_data<To>());
      });
    });
  };
  scatter_add({source(unique_indices), all, width, sum_dtype}, context, add, finish);
}

}  // namespace pointkit::backend
