#include <algorithm>
#include <array>

#include "engines/scatter/cpu/reducer.h"
#include "ops/voxels/backend.h"

namespace pointkit::backend {

using namespace cpu;

template <>
void scatter<Device::cpu>(const ConstView& values, const ConstView& idx, const ScatterOutputs& out,
                          const ScatterOptions& options, const Context& context) {
  const std::int64_t size = out.y.extent(0);
  const std::int64_t width = out.y.size() / size;
  const bool is_counted = out.counts || options.reduce == Reduce::mean;
  const Scratch<std::int32_t> own_sizes(context, is_counted && !out.counts ? size : 0);
  std::int32_t* sizes = out.counts ? out.counts->mutable_data<std::int32_t>() : own_sizes.data();
  if (is_counted) std::fill_n(sizes, size, 0);

  const Reducer reducer(source(values), width, options.reduce, target(out.y),
                        out.winners ? std::optional(target(*out.winners)) : std::nullopt);
  const auto add = [&](const Share& share, const simd::Picks& picks, Target state) {
    if (width > 0) reducer.add(share, picks, state);
    for (int k = 0; is_counted && k < picks.count; ++k) ++sizes[share.rows.begin + picks.rows[k]];
  };
  const auto finish = [&](const Share& share, Target state) {
    if (width > 0) reducer.finish(share, state, sizes);
  };
  const std::array<Segment, 1> all = {{{{0, idx.size()}, {0, size}}}};
  // A row that is counted has one owner.
  scatter_add({source(idx), all, width, reducer.state_dtype(), !is_counted}, context, add, finish);
}

}  // namespace pointkit::backend
