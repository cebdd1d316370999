#pragma once

#include <array>

#include "engines/index/cuda/collectors.cuh"
#include "runtime/cuda/warp.cuh"

// What both samplers share. Each gives a cloud one block of threads.
namespace pointkit::cuda {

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

/// The block's shared memory. Rounds alternate between two, so that one barrier a round is enough.
template <class T>
using FarthestOfWarps = std::array<std::array<Candidate<T>, kBlockWarps>, 2>;

template <class T>
__device__ Candidate<T> farthest_thread(Candidate<T> own, std::int64_t round) {
  auto& of_warps = (*shared<FarthestOfWarps<T>>())[round % 2];
  const Candidate<T> of_warp = farthest_lane(own);
  if (lane() == 0) of_warps[warp_in_block()] = of_warp;
  __syncthreads();
  Candidate<T> best = of_warps[0];
#pragma unroll
  for (int warp = 1; warp < kBlockWarps; ++warp) best = farther(best, of_warps[warp]);
  return best;
}

/// Where each cloud's samples start, and where they go.
struct Samples {
  CloudRows slots;
  const std::int64_t* starts;  ///< null if every cloud has `start`
  std::int64_t start;
  bool distinct;
  Integers idx;

  /// Writes all of a cloud's slots, its padding too.
  /// @param own the thread's farthest point before any is picked
  /// @param add takes in a sample, and returns the thread's farthest point
  template <class T, class Add>
  __device__ __forceinline__ void pick(const Points<T>& points, std::int64_t cloud,
                                       Candidate<T> own, const Add& add) const {
    const Range rows = points.clouds[cloud];
    Candidate<T> next = farthest_thread(own, 1);
    const std::int64_t first = starts != nullptr ? starts[cloud] : start;
    if (first < rows.size() && points.is_finite(rows.begin + first))
      next.index = static_cast<std::uint32_t>(first);
    const Range used = slots[cloud];
    std::int64_t round = 0;
    for (; round < used.size() && (distinct ? next.distance > 0 : next.distance >= 0); ++round) {
      if (thread_in_block() == 0) idx.set(used.begin + round, next.index);
      next = farthest_thread(add(next.index), round);
    }
    const std::int64_t end = cloud + 1 < slots.count ? slots[cloud + 1].begin : slots.row_count;
    for (auto slot = used.begin + round + thread_in_block(); slot < end; slot += kBlockThreads)
      idx.set(slot, -1);
  }
};

}  // namespace pointkit::cuda
