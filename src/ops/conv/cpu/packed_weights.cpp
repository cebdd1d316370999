#include "ops/conv/cpu/packed_weights.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"
#include "runtime/cpu/converted.h"
#include "runtime/cpu/parallel.h"

namespace pointkit::cpu {

WeightLayout::WeightLayout(const Convolution& conv, Direction direction)
    : dtype(widened(conv.features.dtype())),
      panels(),
      position_step_(conv.channels_in()),
      column_step_(conv.positions() * conv.channels_in()) {
  const auto plan = for_active_isa([]<Isa isa> { return &simd::plan_panels<isa>; });
  if (direction == Direction::forward) {
    panels = plan(dtype, conv.channels_in(), conv.channels_out());
  } else {
    panels = plan(dtype, conv.channels_out(), conv.channels_in());
    std::swap(row_step_, column_step_);
  }
}

PackedWeights::PackedWeights(const Convolution& conv, Direction direction, const Context& context)
    : WeightLayout(conv, direction),
      memory_(context, conv.positions() * panels.size() * size_of(dtype)) {
  const Converted weight(conv.weight, dtype, context);
  const std::int64_t grain = grain_for(panels.size() * size_of(dtype));
  parallel_for(
      conv.positions(), grain, thread_count(context), [&](Range positions, int /*worker*/) {
        visit_real(dtype, [&]<class T> {
          const T* from = weight.elements().as<T>();
          for (auto position = positions.begin; position < positions.end; ++position) {
            T* matrix = reinterpret_cast<T*>(memory_.data()) + position * panels.size();
            if (panels.padded > panels.columns) std::fill_n(matrix, panels.size(), 0);
            for_each_element(position,
                             [&](std::int64_t to, std::int64_t at) { matrix[to] = from[at]; });
          }
        });
      });
}

}  // namespace pointkit::cpu
