#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/dispatch.h"
#include "ops/search/backend.h"
#include "ops/search/simd/farthest_point_sample.h"
#include "runtime/cpu/converted.h"
#include "runtime/cpu/for_each_cloud.h"

namespace pointkit::cpu {
namespace {

// Threads share only the building of an index, so they join in only for a cloud that is most of a
// batch.
constexpr double kLargeShare = 0.75;

std::int64_t finite_start(Source points, std::int64_t dims, std::int64_t start) {
  return visit_real(points.dtype, [&]<class T> {
    const auto is_finite = [&](std::int64_t row) {
      return std::all_of(points.as<T>() + row * dims, points.as<T>() + (row + 1) * dims,
                         [](T value) { return std::isfinite(value); });
    };
    if (is_finite(start)) return start;
    std::int64_t first = 0;
    while (!is_finite(first)) ++first;
    return first;
  });
}

}  // namespace

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void farthest_point_sample<Device::cpu>(const ConstView& points, const Clouds& clouds,
                                        std::span<const std::int64_t> starts, const Clouds& samples,
                                        bool distinct, const View& idx, const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::sample_farthest<isa>; });
  const DType dtype = widened(points.dtype());
  const Converted real(points, dtype, context);
  const std::int64_t dims = points.extent(-1);
  std::memset(idx.mutable_data(), -1, idx.size() * size_of(idx.dtype()));
  const auto size = [&](std::int64_t cloud) { return clouds.rows[cloud].size(); };
  const auto own_bytes = [&](std::int64_t cloud) {
    return simd::sampling_numbers(size(cloud)) * size_of(dtype);
  };
  Interruption interruption(context);
  for_each_cloud(
      clouds.count, kLargeShare, context, size,
      [&](std::int64_t cloud, int /*threads*/) {
        return own_bytes(cloud) + index_bytes(dtype, dims, size(cloud));
      },
      [&](std::int64_t cloud, std::byte* memory, int threads) {
        if (interruption.is_requested()) return;
        const Source first = real.elements() + clouds.rows[cloud].begin * dims;
        const SpatialIndex index =
            build_index({first, size(cloud)}, dims, memory + own_bytes(cloud), threads);
        const std::int64_t count = smaller(samples.rows[cloud].size(), index.size);
        if (count > 0)
          kernel(index, first, finite_start(first, dims, starts[cloud]), count, distinct, memory,
                 target(idx) + samples.rows[cloud].begin, interruption);
      });
  interruption.throw_if_requested();
}

}  // namespace pointkit::backend
