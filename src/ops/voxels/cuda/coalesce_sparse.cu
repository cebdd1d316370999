#include "core/dispatch.h"
#include "engines/scatter/cuda/scatter_add.cuh"
#include "ops/voxels/backend.h"

namespace pointkit::backend {

using namespace cuda;

template <>
void coalesce_sparse<Device::cuda>(const ConstView& unique_indices, const ConstView& indices,
                                   const ConstView& values, const View& new_indices,
                                   const View& new_values, const Context& context) {
  const std::int64_t row_count = new_values.extent(0);
  const std::int64_t row_bytes =
      new_values.size() / row_count * size_of(coalesced_sum(values.dtype()));
  const Gpu gpu(values.device(), context,
                scatter_bytes(unique_indices.size(), row_count, row_bytes));
  const DeviceClouds entries(gpu, Clouds::single(unique_indices.size()));
  const DeviceClouds rows(gpu, Clouds::single(row_count));
  const SortedEntries order(gpu, {Integers(unique_indices), entries.rows(), rows.rows()},
                            unique_indices.size());
  const SortedEntries::Arrays sorted = order.arrays();
  add_rows(gpu, sorted, values.data(), coalesced_sum(values.dtype()), new_values);

  const Integers from(indices);
  const Integers to(new_indices);
  const Divisor axes(indices.extent(1));
  for_each(gpu, new_indices.size(), [=] __device__(std::int64_t i) {
    std::int64_t row = i;
    const std::int64_t axis = axes.peel(row);
    const Range positions = sorted.positions_of(row);
    to.set(i,
           positions.size() > 0 ? from[sorted.entries[positions.begin] * axes.value() + axis] : -1);
  });
}

}  // namespace pointkit::backend
