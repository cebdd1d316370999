#pragma once

#include <memory_resource>
#include <optional>

struct CUstream_st;  // what a cudaStream_t points to

namespace pointkit {

/// How one call runs. Results never depend on `threads` or `scratch`.
struct Context {
  /// The most threads to use; 0 means get_num_threads().
  int threads = 0;

  /// The source of scratch memory, used only from the calling thread and only during the call.
  /// Null means the heap, through a cache that all threads share.
  std::pmr::memory_resource* scratch = nullptr;

  /// True, the default on the CPU: an index out of range throws IndexError. False, the default on a
  /// GPU: it counts as -1, and counts in the GPU's memory are clamped. Checking waits for the
  /// stream.
  std::optional<bool> check_indices = std::nullopt;

  /// Where a call on a GPU queues its work. It returns without waiting for that.
  CUstream_st* stream = nullptr;

  /// The source of scratch memory on a GPU. Memory comes back while work that uses it is still
  /// queued, so it may be reused only in the order of `stream`. Null means cudaMallocAsync.
  std::pmr::memory_resource* device_scratch = nullptr;

  /// Searches, sampling and NMS on the CPU can take long, and ask this about ten times a second, on
  /// the calling thread. Once it is true they throw Interrupted, and leave their outputs undefined.
  bool (*is_interrupted)() noexcept = nullptr;
};

}  // namespace pointkit
