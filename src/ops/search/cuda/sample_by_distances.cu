#include "core/dispatch.h"
#include "ops/search/backend.h"
#include "ops/search/cuda/sampling.cuh"

namespace pointkit::cuda {
namespace {

/// A block of threads samples a table. Each thread keeps to its own entries of `nearest`.
template <class T>
struct TableSampler {
  Floats<T> distances;
  std::int64_t size;
  std::int64_t count;
  T* nearest;
  Integers idx;

  __device__ void operator()(std::int64_t table) const {
    const std::int64_t first = table * size;
    for (std::int64_t i = thread_in_block(); i < size; i += kBlockThreads) {
      const T own = distances[(first + i) * size + i];
      nearest[first + i] = own == own ? kInfinity<T> : -kInfinity<T>;
    }
    std::int64_t next = 0;
    for (std::int64_t round = 0; round < count; ++round) {
      if (thread_in_block() == 0) idx.set(table * count + round, size == 0 ? -1 : next);
      Candidate<T> best = {-kInfinity<T>, kNoIndex};
      for (std::int64_t i = thread_in_block(); i < size; i += kBlockThreads) {
        const T entry = distances[(first + next) * size + i];
        if (entry < nearest[first + i]) nearest[first + i] = entry;
        best = farther(best, {nearest[first + i], static_cast<std::uint32_t>(i)});
      }
      next = farthest_thread(best, round).index;
    }
  }
};

}  // namespace
}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void sample_by_distances<Device::cuda>(const ConstView& distances, const View& idx,
                                       const Context& context) {
  const std::int64_t size = distances.extent(-1);
  const std::int64_t tables = idx.size() / idx.extent(-1);
  visit_real(widened(distances.dtype()), [&]<class T> {
    const Gpu gpu(distances.device(), context, tables * size * size_of(dtype_of<T>()));
    const Buffer<T> nearest(gpu, tables * size);
    for_each_block(
        gpu, tables, sizeof(FarthestOfWarps<T>),
        TableSampler<T>{Floats<T>(distances), size, idx.extent(-1), nearest.data(), Integers(idx)});
  });
}

}  // namespace pointkit::backend
