#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "engines/index/cuda/collectors.cuh"
#include "ops/search/backend.h"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {
namespace {

// The distance of a point that is picked or not finite, and of a block that has no other.
constexpr int kUsedUp = -1;

template <class T>
__device__ Candidate<T> farther(Candidate<T> a, Candidate<T> b) {
  return b.distance > a.distance || (b.distance == a.distance && b.index < a.index) ? b : a;
}

template <class T>
__device__ Candidate<T> farthest_lane(Candidate<T> own) {
  const T distance = -warp_min(-own.distance);
  return {distance, warp_min(own.distance == distance ? own.index : kNoIndex)};
}

// One block of threads samples a cloud. It keeps each point's distance to the samples, and each
// index block's farthest point, and updates only the index blocks that a sample can bring nearer.
// Those are neighbours, so they are dealt out to the warps in turn.
template <class T>
struct Sampler {
  // Rounds alternate between two, so that one barrier a round is enough.
  using Shared = std::array<std::array<Candidate<T>, kBlockWarps>, 2>;

  Tree<T> tree;
  CloudRows samples;
  const std::int64_t* starts;
  T* distances;
  Candidate<T>* farthest;
  Integers idx;

  __device__ static std::int64_t first_own_block() {
    return lane() * kBlockWarps + thread_in_block() / kWarpSize;
  }

  __device__ void operator()(std::int64_t cloud) const {
    const Range rows = tree.source.clouds[cloud];
    if (rows.size() == 0) return;
    Candidate<T> own = {kUsedUp, kNoIndex};
    for (auto block = first_own_block(); block < Tree<T>::box_count(rows.size(), 0);
         block += kBlockThreads) {
      const std::uint32_t index = tree.boxes(cloud, 0)[block].lowest_index;
      own = farther(
          own, farthest_of(cloud)[block] = {index == kNoIndex ? kUsedUp : kInfinity<T>, index});
    }
    Candidate<T> next = farthest_thread(own, 1);
    const std::int64_t start = starts[cloud];
    if (start < rows.size() && tree.source.is_finite(rows.begin + start))
      next.index = static_cast<std::uint32_t>(start);
    const Range slots = samples[cloud];
    for (std::int64_t round = 0; round < slots.size() && next.distance >= 0; ++round) {
      if (thread_in_block() == 0) idx.set(slots.begin + round, next.index);
      next = farthest_thread(add_sample(cloud, rows, next.index), round);
    }
  }

  [[nodiscard]] __device__ Candidate<T>* farthest_of(std::int64_t cloud) const {
    return farthest + tree.source.clouds.first_chunk(cloud, kLevelShift);
  }

  __device__ static Candidate<T> farthest_thread(Candidate<T> own, std::int64_t round) {
    auto& of_warps = (*shared<Shared>())[round % 2];
    const Candidate<T> of_warp = farthest_lane(own);
    if (lane() == 0) of_warps[thread_in_block() / kWarpSize] = of_warp;
    __syncthreads();
    Candidate<T> best = of_warps[0];
#pragma unroll
    for (int warp = 1; warp < kBlockWarps; ++warp) best = farther(best, of_warps[warp]);
    return best;
  }

  // Returns the farthest point of the thread's own blocks.
  [[nodiscard]] __device__ Candidate<T> add_sample(std::int64_t cloud, Range rows,
                                                   std::uint32_t index) const {
    Point<T> sample = {{}, index};
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis)
      sample.at[axis] = axis < tree.source.dims ? tree.source(rows.begin + index, axis) : 0;
    const std::int64_t count = Tree<T>::box_count(rows.size(), 0);
    const Box<T>* boxes = tree.boxes(cloud, 0);
    Candidate<T>* known = farthest_of(cloud);
    Candidate<T> best = {kUsedUp, kNoIndex};
    for (std::int64_t first = 0; first < count; first += kBlockThreads) {
      const std::int64_t block = first + first_own_block();
      Candidate<T> own = block < count ? known[block] : Candidate<T>{kUsedUp, kNoIndex};
      // The sample itself must be marked, also where all distances are already 0.
      const bool changes =
          block < count &&
          (own.index == index || gap(Norm::l2, boxes[block], sample.at, sample.at) < own.distance);
      for (unsigned lanes = __ballot_sync(kAllLanes, changes); lanes != 0; lanes &= lanes - 1) {
        const int owner = lowest_bit(lanes);
        const Candidate<T> found = update(block + (owner - lane()) * kBlockWarps, rows, sample);
        if (lane() == owner) known[block] = own = found;
      }
      best = farther(best, own);
    }
    return best;
  }

  [[nodiscard]] __device__ Candidate<T> update(std::int64_t block, Range rows,
                                               const Point<T>& sample) const {
    const std::int64_t position = rows.begin + block * kWarpSize + lane();
    const Point<T> point = tree.point(position, rows);
    T distance = kUsedUp;
    if (is_finite_number(point.at[0])) {
      const T near = length(Norm::l2, [&](int axis) { return point.at[axis] - sample.at[axis]; });
      const T whole = with_other_axes(Norm::l2, near, tree.source, rows.begin + point.index,
                                      tree.source, rows.begin + sample.index);
      distance = distances[position] =
          point.index == sample.index ? kUsedUp : std::min(distances[position], whole);
    }
    return farthest_lane<T>({distance, point.index});
  }
};

template <class T>
void sample(const Gpu& gpu, const Points<T>& points, std::int64_t largest,
            const std::int64_t* starts, const CloudRows& samples, const View& idx) {
  const SpatialIndex<T> index(gpu, points, largest);
  const Buffer<T> memory(gpu, points.clouds.row_count);
  const Buffer<Candidate<T>> farthest(gpu, points.clouds.chunk_count(kLevelShift));
  T* distances = memory.data();
  for_each(gpu, points.clouds.row_count,
           [=] __device__(std::int64_t i) { distances[i] = kInfinity<T>; });
  for_each_block<Registers::all>(
      gpu, points.clouds.count, sizeof(typename Sampler<T>::Shared),
      Sampler<T>{index.tree(), samples, starts, distances, farthest.data(), Integers(idx)});
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void farthest_point_sample<Device::cuda>(const ConstView& points, const Clouds& clouds,
                                         std::span<const std::int64_t> starts,
                                         const Clouds& samples, const View& idx,
                                         const Context& context) {
  const Gpu gpu(points.device(), context);
  throw_if_failed(
      cudaMemsetAsync(idx.mutable_data(), -1, idx.size() * size_of(idx.dtype()), gpu.stream()));
  const DeviceClouds rows(gpu, clouds);
  const DeviceClouds slots(gpu, samples);
  const Buffer<std::int64_t> uploaded(gpu, clouds.count);
  upload(gpu, starts, uploaded.data());
  visit_real(widened(points.dtype()), [&]<class T> {
    sample<T>(gpu, {points, rows.rows()}, clouds.largest(), uploaded.data(), slots.rows(), idx);
  });
}

}  // namespace pointkit::backend
