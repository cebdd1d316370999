#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>

#include <cuda_runtime.h>

#include "runtime/backend.h"

namespace pointkit::cuda {

/// Throws std::bad_alloc or CudaError.
void throw_if_failed(cudaError_t status);

/// The device, stream and allocator of one call. The device is current while this lives.
class Gpu {
 public:
  Gpu(int device, const Context& context);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] void* allocate(std::size_t bytes) const;
  void release(void* data, std::size_t bytes) const;

  /// Waits for the stream.
  void download(const void* data, std::size_t bytes, void* host) const;

  /// Memory that outlives the call. Freeing it waits for all work on the GPU.
  [[nodiscard]] std::shared_ptr<void> allocate_lasting(std::size_t bytes) const;

 private:
  int device_;
  int previous_ = 0;
  cudaStream_t stream_;
  std::pmr::memory_resource* scratch_;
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
