#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>

#include <cuda_runtime.h>

#include "runtime/backend.h"
#include "runtime/gpu_switches.h"

namespace pointkit::cuda {

/// Throws std::bad_alloc or CudaError.
void throw_if_failed(cudaError_t status);

/// The device, stream and allocator of one call. The device is current while this lives.
class Gpu {
 public:
  /// @param scratch_bytes the most that the call's buffers hold at once. They share one allocation
  ///     of that size, and what does not fit gets its own.
  Gpu(int device, const Context& context, std::int64_t scratch_bytes = 0);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] void* allocate(std::size_t bytes) const;
  void release(void* data, std::size_t bytes) const;

  /// Waits for the stream.
  void download(const void* data, std::size_t bytes, void* host) const;

  /// Memory that outlives the call. Without a `source` it is cudaMalloc's, and freeing it waits for
  /// all work on the GPU.
  [[nodiscard]] static std::shared_ptr<void> allocate_lasting(std::size_t bytes,
                                                              const LastingMemory& source);

 private:
  [[nodiscard]] void* allocate_apart(std::size_t bytes) const;
  void release_apart(void* data, std::size_t bytes) const;

  int device_;
  int previous_ = 0;
  cudaStream_t stream_;
  std::pmr::memory_resource* scratch_;
  std::size_t arena_bytes_;
  mutable std::byte* arena_ = nullptr;  ///< allocated for the first buffer, and used as a stack
  mutable std::size_t arena_used_ = 0;
};

/// Uninitialized memory on the GPU, for the work that is queued while this lives.
template <class T>
class Buffer {
 public:
  Buffer(const Gpu& gpu, std::int64_t count)
      : gpu_(gpu),
        bytes_(static_cast<std::size_t>(count) * sizeof(T)),
        data_(static_cast<T*>(gpu.allocate(bytes_))) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { gpu_.release(data_, bytes_); }

  [[nodiscard]] T* data() const { return data_; }

  /// Waits for the stream.
  [[nodiscard]] T read(std::int64_t i) const {
    T value;
    gpu_.download(data_ + i, sizeof(T), &value);
    return value;
  }

 private:
  const Gpu& gpu_;
  std::size_t bytes_;
  T* data_;
};

}  // namespace pointkit::cuda
