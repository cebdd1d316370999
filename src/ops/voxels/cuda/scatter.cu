#include "core/dispatch.h"
#include "engines/scatter/cuda/scatter_add.cuh"
#include "ops/voxels/backend.h"

namespace pointkit::cuda {
namespace {

/// Entries are given the rows whose bounds they lie between. Bisection finds ascending bounds in
/// any array, so indices that are out of order after all stay harmless.
SortedEntries::Arrays as_they_lie(const Gpu& gpu, const ConstView& idx, std::int64_t row_count,
                                  std::uint32_t* memory) {
  const std::int64_t count = idx.size();
  const Integers indices(idx);
  std::uint32_t* rows = memory;
  std::uint32_t* entries = rows + count;
  std::uint32_t* starts = entries + count;
  for_each(gpu, row_count + 1, [=] __device__(std::int64_t row) {
    starts[row] = static_cast<std::uint32_t>(
        partition_point(count, [&](std::int64_t entry) { return indices[entry] < row; }));
  });
  for_each(gpu, count, [=] __device__(std::int64_t entry) {
    entries[entry] = static_cast<std::uint32_t>(entry);
    rows[entry] = static_cast<std::uint32_t>(
        partition_point(row_count + 1, [&](std::int64_t row) { return starts[row] <= entry; }) - 1);
  });
  return {count, row_count, rows, entries, starts};
}

void scatter_sorted(const Gpu& gpu, const SortedEntries::Arrays& sorted, const ConstView& values,
                    Reduce reduce, const ScatterOutputs& out) {
  if (out.y.size() > 0) reduce_rows(gpu, sorted, values, reduce, out.y, out.winners);
  if (!out.counts) return;
  const Integers counts(*out.counts);
  for_each(gpu, sorted.row_count,
           [=] __device__(std::int64_t row) { counts.set(row, sorted.positions_of(row).size()); });
}

template <class T>
void spread_rows(const Gpu& gpu, const ConstView& grad_y, const ConstView& idx,
                 const View& grad_values, const ScatterGradOptions& options) {
  const Floats<T> grads(grad_y);
  const Floats<T> out(grad_values);
  const Integers indices(idx);
  const Integers winners(options.winners.value_or(idx));
  const Integers counts(options.counts.value_or(idx));
  const Divisor width(grad_values.size() / idx.size());
  const std::int64_t size = grad_y.extent(0);
  const Reduce reduce = options.reduce;
  for_each(gpu, grad_values.size(), [=] __device__(std::int64_t i) {
    std::int64_t entry = i;
    const std::int64_t column = width.peel(entry);
    const std::int64_t row = indices[entry];
    if (!in_range(row, size)) return out.set(i, 0);
    const std::int64_t at = row * width.value() + column;
    if (is_extreme(reduce) && winners[at] != entry) return out.set(i, 0);
    out.set(
        i, reduce == Reduce::mean ? grads[at] / static_cast<T>(larger(counts[row], 1)) : grads[at]);
  });
}

}  // namespace
}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void scatter<Device::cuda>(const ConstView& values, const ConstView& idx, const ScatterOutputs& out,
                           const ScatterOptions& options, const Context& context) {
  const std::int64_t size = out.y.extent(0);
  const Gpu gpu(values.device(), context,
                scatter_bytes(idx.size(), size, out.y.size() / size * kWidestReduction));
  if (options.is_sorted) {
    const Buffer<std::uint32_t> memory(gpu, 2 * idx.size() + size + 1);
    return scatter_sorted(gpu, as_they_lie(gpu, idx, size, memory.data()), values, options.reduce,
                          out);
  }
  const DeviceClouds entries(gpu, Clouds::single(idx.size()));
  const DeviceClouds rows(gpu, Clouds::single(size));
  const SortedEntries order(gpu, {Integers(idx), entries.rows(), rows.rows()}, idx.size());
  scatter_sorted(gpu, order.arrays(), values, options.reduce, out);
}

template <>
void scatter_grad<Device::cuda>(const ConstView& grad_y, const ConstView& idx,
                                const View& grad_values, const ScatterGradOptions& options,
                                const Context& context) {
  const Gpu gpu(grad_y.device(), context, 0);
  visit_real(widened(grad_y.dtype()),
             [&]<class T> { spread_rows<T>(gpu, grad_y, idx, grad_values, options); });
}

}  // namespace pointkit::backend
