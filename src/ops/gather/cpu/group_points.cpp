#include <cstring>

#include "core/dispatch.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "ops/gather/backend.h"
#include "ops/gather/cpu/gathering.h"
#include "ops/gather/cpu/stack_group_points.h"
#include "ops/gather/simd/group_points.h"
#include "runtime/cpu/streaming.h"

namespace pointkit::backend {

using namespace cpu;

template <>
void group_points<Device::cpu>(const ConstView& features, const ConstView& idx,
                               const Gather& gather, const View& y, const Context& context) {
  const CleanIndices indices(idx, gather, context);
  const AsRows rows(features, gather.channels_first, true, context);
  if (gather.channels_first) {
    return gather_planes(rows.source(), features.extent(2), indices.data(), Groups::of(gather, 0),
                         target(y), context);
  }
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::gather_rows<isa>; });
  const bool streaming = should_stream(y);
  indices.for_each_run(
      gather.slots * gather.channels * size_of(y.dtype()), context, [&](Segment part) {
        kernel({rows.source() + part.rows.begin * gather.channels, gather.channels, indices.data()},
               {part.entries.begin * gather.slots, part.entries.end * gather.slots}, target(y),
               streaming);
      });
}

template <>
void group_bytes<Device::cpu>(const ConstView& features, const ConstView& idx, const Gather& gather,
                              const View& y, const Context& context) {
  const CleanIndices indices(idx, gather, context);
  indices.for_each_run(gather.slots * gather.channels, context, [&](Segment part) {
    const auto from = RowLayout::of(features, gather);
    const auto to = RowLayout::of(y, gather);
    const auto* all = static_cast<const std::uint8_t*>(features.data());
    for (auto entry = part.entries.begin * gather.slots; entry < part.entries.end * gather.slots;
         ++entry) {
      const std::int64_t index = indices.data()[entry];
      const std::int64_t first = index < 0 ? 0 : from.start(part.rows.begin + index);
      auto* out = static_cast<std::uint8_t*>(y.mutable_data()) + to.start(entry);
      if (index >= 0 && from.plane == 1 && to.plane == 1) {
        std::memcpy(out, all + first, from.channels);
      } else {
        for (std::int64_t c = 0; c < from.channels; ++c)
          out[c * to.plane] = index < 0 ? 0 : all[first + c * from.plane];
      }
    }
  });
}

template <>
void group_points_grad<Device::cpu>(const ConstView& grad_y, const std::optional<Groups>& groups,
                                    const ConstView& idx, const Gather& gather,
                                    const View& grad_features, const Context& context) {
  const CleanIndices indices(idx, gather, context);
  const AsRows rows(grad_features, gather.channels_first, false, context);
  if (groups) {
    scatter_groups(source(grad_y), *groups, source(indices.data()), indices.entries(),
                   rows.target(), context);
  } else {
    scatter_add(
        {source(indices.data()), indices.entries(), gather.channels, widened(grad_y.dtype())},
        context, AddRows(source(grad_y), gather.channels),
        RoundSums(rows.target(), gather.channels));
  }
  rows.write_back();
}

}  // namespace pointkit::backend
