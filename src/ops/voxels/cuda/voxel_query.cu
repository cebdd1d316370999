#include "core/dispatch.h"
#include "ops/voxels/backend.h"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {
namespace {

template <class T>
struct ScanWindows {
  WindowScan scan;
  Floats<T> query;
  Floats<T> points;
  Integers cells;
  Integers grid;
  Integers idx;

  [[nodiscard]] __device__ std::uint32_t occupied(std::int64_t first, std::int64_t count) const {
    std::uint32_t bits = 0;
    for (int i = 0; i < count; ++i) bits |= std::uint32_t{grid[first + i] >= 0} << i;
    return bits;
  }
  __device__ static int lowest(std::uint32_t bits) { return lowest_bit(bits); }
  __device__ void set(std::int64_t slot, std::int64_t row) const { idx.set(slot, row); }

  __device__ void operator()(std::int64_t row) const { scan.search<T>(*this, row); }
};

}  // namespace
}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void voxel_query<Device::cuda>(const ConstView& query, const ConstView& points,
                               const ConstView& cells, const ConstView& grid,
                               const WindowScan& scan, const View& idx, const Context& context) {
  const Gpu gpu(idx.device(), context);
  visit_real(distance_dtype(query, points), [&]<class T> {
    for_each<Registers::many>(gpu, idx.extent(0),
                              ScanWindows<T>{scan, Floats<T>(query), Floats<T>(points),
                                             Integers(cells), Integers(grid), Integers(idx)});
  });
}

}  // namespace pointkit::backend
