#include "ops/voxels/simd/voxel_query.h"
#include "core/dispatch.h"
#include "ops/voxels/backend.h"
#include "runtime/cpu/converted.h"
#include "runtime/cpu/parallel.h"

namespace pointkit::backend {

using namespace cpu;

template <>
void voxel_query<Device::cpu>(const ConstView& query, const ConstView& points,
                              const ConstView& cells, const ConstView& grid, const WindowScan& scan,
                              const View& idx, const Context& context) {
  constexpr std::int64_t kQueriesInTask = 256;  // about 50 microseconds for windows of 9 x 9 x 9
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::scan_windows<isa>; });
  const Converted from(query, distance_dtype(query, points), context);
  const Converted to(points, distance_dtype(query, points), context);
  const simd::WindowArrays arrays = {from.elements(), to.elements(), source(cells), source(grid),
                                     target(idx)};
  parallel_for(idx.extent(0), kQueriesInTask, thread_count(context),
               [&](Range queries, int /*worker*/) { kernel(scan, arrays, queries); });
}

}  // namespace pointkit::backend
