#include "core/dispatch.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "ops/gather/backend.h"
#include "ops/gather/cpu/gathering.h"
#include "ops/gather/simd/group_points.h"
#include "runtime/cpu/converted.h"

namespace pointkit::backend {

using namespace cpu;

template <>
void weighted_gather<Device::cpu>(const ConstView& features, const ConstView& idx,
                                  const ConstView& weights, const Gather& gather, const View& y,
                                  const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::weigh_rows<isa>; });
  const CleanIndices indices(idx, gather, context);
  const Converted real(weights, widened(features.dtype()), context);
  const AsRows rows(features, gather.channels_first, true, context);
  const AsRows out(y, gather.channels_first, false, context);
  indices.for_each_run(
      gather.slots * gather.channels * size_of(y.dtype()), context, [&](Segment part) {
        kernel({rows.source() + part.rows.begin * gather.channels, gather.channels, indices.data()},
               {real.elements(), gather.slots, gather.channels}, part.entries, out.target());
      });
  out.write_back();
}

template <>
void weighted_gather_grad<Device::cpu>(const ConstView& features, const ConstView& idx,
                                       const ConstView& weights, const ConstView& grad_y,
                                       const Gather& gather,
                                       const std::optional<View>& grad_features,
                                       const std::optional<View>& grad_weights,
                                       const Context& context) {
  const CleanIndices indices(idx, gather, context);
  const Converted real(weights, widened(features.dtype()), context);
  const simd::Weighted weighted = {real.elements(), gather.slots, gather.channels};
  const AsRows grads(grad_y, gather.channels_first, true, context);
  if (grad_features && grad_features->size() > 0) {
    const auto kernel = for_active_isa([]<Isa isa> { return &simd::add_weighted_rows<isa>; });
    const AsRows out(*grad_features, gather.channels_first, false, context);
    const auto add = [&](const Share& share, const simd::Picks& picks, Target sums) {
      kernel(weighted, grads.source(), share.columns, picks, sums);
    };
    scatter_add(
        {source(indices.data()), indices.entries(), gather.channels, widened(features.dtype())},
        context, add, RoundSums(out.target(), gather.channels));
    out.write_back();
  }
  if (grad_weights) {
    const auto kernel = for_active_isa([]<Isa isa> { return &simd::multiply_rows<isa>; });
    const AsRows rows(features, gather.channels_first, true, context);
    indices.for_each_run(
        gather.slots * gather.channels * size_of(features.dtype()), context, [&](Segment part) {
          kernel(
              {rows.source() + part.rows.begin * gather.channels, gather.channels, indices.data()},
              weighted, grads.source(), part.entries, target(*grad_weights));
        });
  }
}

}  // namespace pointkit::backend
