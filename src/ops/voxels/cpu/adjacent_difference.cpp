#include "ops/voxels/simd/adjacent_difference.h"
#include "core/dispatch.h"
#include "ops/voxels/backend.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/streaming.h"

namespace pointkit::backend {

using namespace cpu;

template <>
void adjacent_difference<Device::cpu>(const ConstView& x, const View& flags,
                                      const Context& context) {
  if (x.size() == 0) return;
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::flag_changes<isa>; });
  const bool streaming = should_stream(flags);
  const std::int64_t grain = grain_for(size_of(x.dtype()) + size_of(flags.dtype()));
  visit_index(flags.dtype(), [&]<class Flag> { flags.mutable_data<Flag>()[0] = 0; });
  parallel_for(x.size(), grain, thread_count(context), [&](Range range, int /*worker*/) {
    kernel(source(x), {larger(range.begin, 1), range.end}, target(flags), streaming);
  });
}

}  // namespace pointkit::backend
