#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/range.h"
#include "runtime/cuda/gpu.cuh"

namespace pointkit::cuda {

constexpr int kWarpSize = 32;
constexpr int kBlockThreads = 256;
constexpr int kBlockWarps = kBlockThreads / kWarpSize;

__device__ inline int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ inline int warp_in_block() { return thread_in_block() / kWarpSize; }
__device__ inline int lane() { return thread_in_block() % kWarpSize; }

/// The block's shared memory, whose size the launch gave.
template <class T>
__device__ T* shared() {
  extern __shared__ uint4 shared_memory[];  // NOLINT(*-c-arrays)
  return reinterpret_cast<T*>(shared_memory);
}

/// The warp's part of it, in a launch by for_each_warp.
template <class T>
__device__ T& warp_shared() {
  return shared<T>()[warp_in_block()];
}

/// Few is 64 for each thread, many 128, and all 255. The value is how many blocks then share a
/// multiprocessor.
enum class Registers : std::uint8_t { few = 4, many = 2, all = 1 };

/// Loads that a thread of a memory-bound kernel has in flight.
constexpr int kLoadsAtOnce = 4;

namespace detail {

template <Registers Budget, class Body>
__global__ void __launch_bounds__(kBlockThreads, static_cast<int>(Budget))
    run_block(std::int64_t first_block, const __grid_constant__ Body body) {
  body(first_block + blockIdx.x);
}

template <int Threads, class Body>
struct PerTeam {
  std::int64_t count;
  Body body;

  __device__ void operator()(std::int64_t block) const {
    const std::int64_t item = block * (kBlockThreads / Threads) + thread_in_block() / Threads;
    if (item < count) body(item);
  }
};

}  // namespace detail

/// Calls `body(block)` in each thread of each block. Blocks never wait for each other.
template <Registers Budget = Registers::few, class Body>
void for_each_block(const Gpu& gpu, std::int64_t blocks, std::size_t shared_bytes,
                    const Body& body) {
  constexpr std::int64_t kLargestGrid = INT32_MAX;
  for (std::int64_t first = 0; first < blocks; first += kLargestGrid) {
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(static_cast<unsigned>(smaller(blocks - first, kLargestGrid)));
    config.blockDim = dim3(kBlockThreads);
    config.dynamicSmemBytes = shared_bytes;
    config.stream = gpu.stream();
    throw_if_failed(cudaLaunchKernelEx(&config, detail::run_block<Budget, Body>, first, body));
  }
}

/// Calls `body(item)` in all lanes of a warp for each item.
template <Registers Budget = Registers::few, class Body>
void for_each_warp(const Gpu& gpu, std::int64_t count, std::size_t shared_bytes, const Body& body) {
  for_each_block<Budget>(gpu, ceil_div(count, kBlockWarps), shared_bytes * kBlockWarps,
                         detail::PerTeam<kWarpSize, Body>{count, body});
}

/// Calls `body(item)` in one thread for each item.
template <Registers Budget = Registers::few, class Body>
void for_each(const Gpu& gpu, std::int64_t count, const Body& body) {
  for_each_block<Budget>(gpu, ceil_div(count, kBlockThreads), 0,
                         detail::PerTeam<1, Body>{count, body});
}

/// One or two bodies of one type, each with its own items, as the body of one launch.
template <class Body, std::size_t Count>
struct Together {
  static_assert(Count == 1 || Count == 2);

  std::array<Body, Count> bodies;
  std::array<std::int64_t, Count> counts;

  [[nodiscard]] std::int64_t count() const {
    return Count == 1 ? counts[0] : counts[0] + counts.back();
  }

  __device__ void operator()(std::int64_t item) const {
    const bool is_second = Count == 2 && item >= counts[0];
    bodies[is_second ? Count - 1 : 0](is_second ? item - counts[0] : item);
  }
};

/// From `make(job)`, which gives a pair of a body and its number of items.
template <class Job, std::size_t Count, class Make>
auto together(const std::array<Job, Count>& jobs, const Make& make) {
  const auto first = make(jobs[0]);
  using Body = typename decltype(first)::first_type;
  if constexpr (Count == 1) {
    return Together<Body, 1>{{first.first}, {first.second}};
  } else {
    const auto second = make(jobs[1]);
    return Together<Body, 2>{{first.first, second.first}, {first.second, second.second}};
  }
}

}  // namespace pointkit::cuda
