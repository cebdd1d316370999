#include "support/gpu.h"

#if POINTKIT_CUDA

#include <cuda_runtime.h>
#include <gtest/gtest.h>

namespace pointkit::test::gpu {

std::optional<Tally> tally() {
#ifdef POINTKIT_EMULATED
  return Tally{emulator::tally.waits, emulator::tally.sorts};
#else
  return std::nullopt;
#endif
}

bool pretend_driver([[maybe_unused]] int version) {
#ifdef POINTKIT_EMULATED
  emulator::driver_version = version;
  return true;
#else
  return false;
#endif
}

bool is_present() { return cudaSetDevice(0) == cudaSuccess; }

// Not from a pool, so that compute-sanitizer knows the exact bounds.
void* allocate(std::size_t bytes) {
  void* data = nullptr;
  EXPECT_EQ(cudaMalloc(&data, bytes), cudaSuccess);
  return data;
}

void release(void* data) {
  EXPECT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
  EXPECT_EQ(cudaFree(data), cudaSuccess);
}

void upload(const void* host, std::size_t bytes, void* data) {
  ASSERT_EQ(cudaMemcpyAsync(data, host, bytes, cudaMemcpyHostToDevice, nullptr), cudaSuccess);
  ASSERT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
}

void download(const void* data, std::size_t bytes, void* host) {
  ASSERT_EQ(cudaMemcpyAsync(host, data, bytes, cudaMemcpyDeviceToHost, nullptr), cudaSuccess);
  ASSERT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
}

}  // namespace pointkit::test::gpu

#endif
