#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/cuda/launch.cuh"

// All 32 lanes of a warp call these together.
namespace pointkit::cuda {

constexpr unsigned kAllLanes = 0xFFFF'FFFF;

template <class T>
__device__ T from_lane(T value, int source) {
  return __shfl_sync(kAllLanes, value, source);
}

__device__ inline int lowest_bit(unsigned bits) { return __ffs(static_cast<int>(bits)) - 1; }

__device__ inline bool any_lane(bool value) { return __ballot_sync(kAllLanes, value) != 0; }

/// Every lane gets the result, with the same bits, provided that `combine` commutes.
template <class T, class Combine>
__device__ T warp_reduce(T value, const Combine& combine) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, from_lane(value, lane() ^ distance));
  }
  return value;
}

template <class T>
__device__ T warp_min(T value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, std::uint32_t>) {
    return __reduce_min_sync(kAllLanes, value);
  } else
#endif
    return warp_reduce(value, [](T a, T b) { return b < a ? b : a; });
}

/// The sum of the values of this lane and those before it.
template <class T>
__device__ T warp_running_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const T earlier = from_lane(value, (lane() - distance) & (kWarpSize - 1));
    if (lane() >= distance) value += earlier;
  }
  return value;
}

/// How many of these lanes come before this one.
__device__ inline int rank_among(unsigned lanes) { return __popc(lanes & ((1U << lane()) - 1)); }

/// The sum of `term(i)` over a range, in an order that depends on its size alone.
template <class Term>
__device__ double warp_sum(Range range, const Term& term) {
  double sum = 0;
  for (std::int64_t i = range.begin + lane(); i < range.end; i += kWarpSize) sum += term(i);
  return warp_reduce(sum, [](double a, double b) { return a + b; });
}

}  // namespace pointkit::cuda
