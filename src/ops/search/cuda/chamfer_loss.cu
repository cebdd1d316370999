#include <cmath>

#include "core/dispatch.h"
#include "ops/search/backend.h"
#include "ops/search/cuda/pairs.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {
namespace {

// A warp adds up this many distances (as a power of 2), and another then the sums of a cloud.
constexpr int kSumShift = 10;

// One block finds the losses of up to this many pairs and adds them up, which saves a launch.
constexpr std::int64_t kMostPairsOfABlock = 64;

template <class T>
struct SumChunks {
  CloudRows clouds;
  const T* distances;
  bool squared;
  double* sums;

  __device__ void operator()(std::int64_t number) const {
    const double sum = warp_sum(clouds.chunk(number, kSumShift).rows, [&](std::int64_t row) {
      const double distance = distances[row];
      return squared ? distance : std::sqrt(distance);
    });
    if (lane() == 0) sums[number] = sum;
  }
};

template <class AnyClouds>
std::int64_t partial_sum_count(const AnyClouds& x, const AnyClouds& y) {
  return chunks_in(x, kSumShift) + chunks_in(y, kSumShift) + x.count;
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
  const Buffer<double> memory(gpu, partial_sum_count(x, y));
  double* x_sums = memory.data();
  double* y_sums = x_sums + x.chunk_count(kSumShift);
  double* losses = y_sums + y.chunk_count(kSumShift);
  const Together<SumChunks<T>, 2> chunks = {
      {{{x, of_x, options.squared, x_sums}, {y, of_y, options.squared, y_sums}}},
      {x.chunk_count(kSumShift), both_ways ? y.chunk_count(kSumShift) : 0}};
  for_each_warp(gpu, chunks.count(), 0, chunks);

  const bool per_pair = options.reduction == BatchReduction::none;
  const auto find_loss = [=] __device__(std::int64_t pair) {
    double sum = 0;
    if (has_both_sides({x[pair], y[pair]})) {
      sum = mean_of_chunks(x, pair, x_sums);
      if (both_ways) sum += mean_of_chunks(y, pair, y_sums);
    }
    if (lane() > 0) return;
    losses[pair] = sum;
    if (per_pair) loss[pair] = static_cast<T>(sum / loss_divisor(options, 1));
  };
  const bool is_one_launch = !per_pair && switches.short_ways && x.count <= kMostPairsOfABlock;
  if (!is_one_launch) for_each_warp(gpu, x.count, 0, find_loss);
  if (per_pair) return;
  for_each_block(gpu, 1, 0, [=] __device__(std::int64_t /*only*/) {
    for (std::int64_t pair = warp_in_block(); is_one_launch && pair < x.count; pair += kBlockWarps)
      find_loss(pair);
    __syncthreads();
    if (warp_in_block() > 0) return;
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
  const bool both_ways = options.directions != Directions::x_to_y;
  const std::int64_t unseen = matches != nullptr ? 0 : pairs.x.row_count + pairs.y.row_count;
  const Gpu gpu(x.device(), context,
                search_bytes(pairs, loss.dtype(), both_ways) +
                    unseen * (size_of(loss.dtype()) + size_of(DType::int32)) +
                    partial_sum_count(pairs.x, pairs.y) * size_of(DType::float64));
  const DevicePairs on_device(gpu, pairs);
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
