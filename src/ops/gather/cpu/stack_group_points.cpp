#include <cstring>

#include "core/dispatch.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "ops/gather/backend.h"
#include "ops/gather/cpu/stack_group_points.h"
#include "ops/gather/simd/stack_group_points.h"
#include "runtime/cpu/streaming.h"

namespace pointkit::cpu {

void gather_groups(const ConstView& features, const ConstView& indices,
                   std::span<const Segment> segments, const View& y, const Context& context,
                   Source prefix) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::gather_groups<isa>; });
  const std::int64_t channels = features.extent(-1);
  const std::int64_t slots = y.extent(2);
  const std::int64_t row_bytes = channels * size_of(y.dtype());
  const std::int64_t grain = grain_for(row_bytes * slots);
  const int workers = worker_count(y.extent(0), grain, thread_count(context));

  const Scratch<std::byte> zero_row(context, row_bytes);
  std::memset(zero_row.data(), 0, row_bytes);
  const Scratch<const void*> rows(context, slots, workers);
  const Scratch<std::byte> staging(context, simd::staging_bytes(slots), workers);
  const simd::Grouping grouping = {
      source(features), prefix, y.extent(1) - channels, source(indices), target(y),
      channels,         slots,  zero_row.data(),        should_stream(y)};
  parallel_for(y.extent(0), grain, workers, [&](Range centres, int worker) {
    for_each_overlap(segments, {centres.begin * slots, centres.end * slots}, [&](Segment part) {
      kernel(grouping, {{part.entries.begin / slots, part.entries.end / slots}, part.rows},
             rows.data(worker), staging.data(worker));
    });
  });
}

void scatter_groups(Source grad_y, const Groups& groups, Source indices,
                    std::span<const Segment> segments, Target rows, const Context& context) {
  const Scatter scatter = {indices, segments, groups.channels(), widened(grad_y.dtype)};
  const RoundSums round_sums(rows, groups.channels());
  // With one channel or one slot, there is nothing to transpose.
  if (groups.all_channels == 1 || groups.size == 1) {
    return scatter_add(scatter, context,
                       AddRows(grad_y + groups.first_channel, groups.all_channels), round_sums);
  }
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::add_groups<isa>; });
  const auto add = [&](const Share& share, const simd::Picks& picks, Target sums) {
    if (picks.count > 0)
      kernel(grad_y + groups.first_channel * groups.size, groups.all_channels, groups.size,
             share.columns, picks, sums);
  };
  scatter_add(scatter, context, add, round_sums);
}

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void stack_group_points<Device::cpu>(const ConstView& features, const ConstView& indices,
                                     const Stacks& stacks, const View& y, const Context& context) {
  gather_groups(features, indices, stacks.segments, y, context);
}

template <>
void stack_group_points_grad<Device::cpu>(const ConstView& grad_y, const ConstView& indices,
                                          const Stacks& stacks, const View& grad_features,
                                          const Context& context) {
  scatter_groups(source(grad_y), {grad_y.extent(0), grad_y.extent(1), grad_y.extent(2)},
                 source(indices), stacks.segments, target(grad_features), context);
}

}  // namespace pointkit::backend
