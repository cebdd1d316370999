#include <cstring>

#include "ops/search/backend.h"
#include "ops/search/simd/sample_by_distances.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::backend {

using namespace cpu;

template <>
void sample_by_distances<Device::cpu>(const ConstView& distances, const View& idx,
                                      const Context& context) {
  const std::int64_t size = distances.extent(-1);
  if (size == 0) {
    std::memset(idx.mutable_data(), -1, idx.size() * size_of(idx.dtype()));
    return;
  }
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::sample_table<isa>; });
  const std::int64_t count = idx.extent(-1);
  const std::int64_t tables = idx.size() / count;
  const std::int64_t grain = grain_for(size * count * size_of(distances.dtype()));
  const std::int64_t own = round_up(size, kCacheLine);
  const int workers = worker_count(tables, grain, thread_count(context));
  const Scratch<double> memory(context, workers * own);
  Interruption interruption(context);
  parallel_for(tables, grain, workers, [&](Range range, int worker) {
    for (auto table = range.begin; table < range.end; ++table)
      kernel(source(distances) + table * size * size, size, count, memory.data() + worker * own,
             target(idx) + table * count, interruption);
  });
  interruption.throw_if_requested();
}

}  // namespace pointkit::backend
