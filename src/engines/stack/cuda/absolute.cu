#include "engines/stack/backend.h"
#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/launch.cuh"

namespace pointkit::cuda {
namespace {

void replace_by_rows(const Gpu& gpu, const Lookup& lookup, std::int64_t count) {
  for_each(gpu, count,
           [=] __device__(std::int64_t entry) { lookup.indices.set(entry, lookup[entry]); });
}

}  // namespace
}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void make_absolute<Device::cuda>(const View& idx, const Clouds& from, const Clouds& to,
                                 const Context& context) {
  const Gpu gpu(idx.device(), context, table_bytes(from) + table_bytes(to));
  const DeviceCloudPair clouds(gpu, from, to);
  replace_by_rows(
      gpu, {Integers(idx), clouds.x.rows(), clouds.y.rows(), Divisor(idx.size() / from.row_count)},
      idx.size());
}

}  // namespace pointkit::backend
