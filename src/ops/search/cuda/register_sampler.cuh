#pragma once

#include <algorithm>
#include <array>

#include "ops/search/cuda/sampling.cuh"

namespace pointkit::cuda {

/// Samples a small cloud without an index. Each thread has up to `Slots` points, with their
/// distances in registers, and as many of their axes as there are registers left for.
template <class T, int Slots>
struct RegisterSampler {
  static constexpr std::int64_t kCapacity = Slots * kBlockThreads;
  /// Of a thread's 255 registers, 192 are for its points.
  static constexpr int kHeldAxes = smaller(192 * 4 / (Slots * sizeof(T)) - 1, kAxes);
  static constexpr int kGroup = kLoadsAtOnce;

  struct Own {
    T distance;
    std::array<T, kAxes> at;  ///< the first kHeldAxes
  };

  Points<T> points;
  const T* coordinates;  ///< the same as T, so that unrolled loads need no branch on the dtype
  Samples samples;

  __device__ static std::uint32_t index_of(int slot) {
    return slot * kBlockThreads + thread_in_block();
  }

  __device__ void operator()(std::int64_t cloud) const {
    const Range rows = points.clouds[cloud];
    std::array<Own, Slots> own = {};
    Candidate<T> first = {kUsedUp, kNoIndex};
    // Each point enters at the end and moves down. Unrolled, these loads are slow to compile.
#pragma unroll 1
    for (int slot = 0; slot < Slots; ++slot) {
#pragma unroll
      for (int i = 1; i < Slots; ++i) own[i - 1] = own[i];
      const std::int64_t row = rows.begin + index_of(slot);
      Own& last = own[Slots - 1];
      last = {kUsedUp, {}};
      if (row < rows.end && points.is_finite(row)) last = {kInfinity<T>, indexed_axes(points, row)};
      if (last.distance > first.distance) first = {kInfinity<T>, index_of(slot)};
    }
    samples.pick(points, cloud, first,
                 [&](std::uint32_t sample) { return add(rows, sample, own); });
  }

  __device__ __forceinline__ Candidate<T> add(Range rows, std::uint32_t sample,
                                              std::array<Own, Slots>& own) const {
    const auto size = static_cast<int>(rows.size());
    const T* cloud = coordinates + rows.begin * points.dims;
    const std::array<T, kAxes> at = indexed_axes(points, rows.begin + sample);
    const int own_sample =
        sample % kBlockThreads == index_of(0) ? static_cast<int>(sample / kBlockThreads) : -1;
    T farthest = kUsedUp;
    int farthest_slot = 0;
#pragma unroll
    for (int group = 0; group < Slots; group += kGroup) {
      if (group * kBlockThreads >= size) continue;
      std::array<T, kGroup> sums = {};
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
#pragma unroll
        for (int axis = 0; axis < kHeldAxes; ++axis)
          sums[i] += length_term(Norm::l2, own[group + i].at[axis] - at[axis]);
      }
#pragma unroll 1
      for (std::int64_t axis = kHeldAxes; axis < points.dims; ++axis) {
        const T of_sample = cloud[sample * points.dims + axis];
#pragma unroll
        for (int i = 0; i < kGroup; ++i) {
          const int index = std::min<int>(index_of(group + i), size - 1);
          sums[i] += length_term(Norm::l2, cloud[index * points.dims + axis] - of_sample);
        }
      }
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        T& distance = own[group + i].distance;
        distance = group + i == own_sample ? kUsedUp : sums[i] < distance ? sums[i] : distance;
        farthest_slot = distance > farthest ? group + i : farthest_slot;
        farthest = distance > farthest ? distance : farthest;
      }
    }
    return {farthest, index_of(farthest_slot)};
  }
};

}  // namespace pointkit::cuda
