#include <cmath>

#include "core/dispatch.h"
#include "ops/search/backend.h"
#include "ops/search/cuda/pairs.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {
namespace {

// A warp adds up this many distances (as a power of 2), and another then the sums of a cloud.
constexpr int kSumShift = 10;

template <class T>
void sum_chunks(const Gpu& gpu, const CloudRows& clouds, const T* distances, bool squared,
                double* sums) {
  for_each_warp(gpu, clouds.chunk_count(kSumShift), 0, [=] __device__(std::int64_t number) {
    const double sum = warp_sum(clouds.chunk(number, kSumShift).rows, [&](std::int64_t row) {
      const double distance = distances[row];
      return squared ? distance : std::sqrt(distance);
    });
    if (lane() == 0) sums[number] = sum;
  });
}

__device__ double mean_of_chunks(const CloudRows& clouds, std::int64_t cloud, const double* sums) {
  const std::int64_t size = clouds[cloud].size();
  const std::int64_t first = clouds.first_chunk(cloud, kSumShift);
  return warp_sum({first, first + ceil_div(size, 1 << kSumShift)},
                  [&](std::int64_t i) { return sums[i]; }) /
         static_cast<double>(size);
}

template <class T>
void reduce(const Gpu& gpu, const DevicePairs& pairs, const T* of_x, const T* of_y,
            const ChamferLossOptions& options, T* loss) {
  const CloudRows x = pairs.x.rows();
  const CloudRows y = pairs.y.rows();
  const bool both_ways = options.directions != Directions::x_to_y;
  const Buffer<double> memory(gpu, x.chunk_count(kSumShift) + y.chunk_count(kSumShift) + x.count);
  double* x_sums = memory.data();
  double* y_sums = x_sums + x.chunk_count(kSumShift);
  double* losses = y_sums + y.chunk_count(kSumShift);
  sum_chunks(gpu, x, of_x, options.squared, x_sums);
  if (both_ways) sum_chunks(gpu, y, of_y, options.squared, y_sums);

  const bool per_pair = options.reduction == BatchReduction::none;
  for_each_warp(gpu, x.count, 0, [=] __device__(std::int64_t pair) {
    double sum = 0;
    if (has_both_sides({x[pair], y[pair]})) {
      sum = mean_of_chunks(x, pair, x_sums);
      if (both_ways) sum += mean_of_chunks(y, pair, y_sums);
    }
    if (lane() > 0) return;
    losses[pair] = sum;
    if (per_pair) loss[pair] = static_cast<T>(sum / loss_divisor(options, 1));
  });
  if (per_pair) return;
  for_each_warp(gpu, 1, 0, [=] __device__(std::int64_t /*only*/) {
    const double sum = warp_sum({0, x.count}, [&](std::int64_t pair) { return losses[pair]; });
    const double divisor = loss_divisor(options, count_full_pairs(x, y));
    if (lane() == 0) *loss = static_cast<T>(sum / divisor);
  });
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void chamfer_loss<Device::cuda>(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                                const ChamferLossOptions& options, const View& loss,
                                const ChamferMatches* matches, const Context& context) {
  const Gpu gpu(x.device(), context);
  const DevicePairs on_device(gpu, pairs);
  const bool both_ways = options.directions != Directions::x_to_y;
  const auto run = [&](const Neighbours& of_x, const Neighbours& of_y) {
    cuda::search(gpu, x, y, on_device, of_x, of_y, both_ways);
    visit_real(loss.dtype(), [&]<class T> {
      reduce(gpu, on_device, of_x.distances.data<T>(), of_y.distances.data<T>(), options,
             loss.mutable_data<T>());
    });
  };
  if (matches != nullptr)
    return run({matches->dist1, matches->idx1}, {matches->dist2, matches->idx2});
  run(ScratchNeighbours(gpu, pairs.x.row_count, loss.dtype()).views(),
      ScratchNeighbours(gpu, both_ways ? pairs.y.row_count : 0, loss.dtype()).views());
}

}  // namespace pointkit::backend
