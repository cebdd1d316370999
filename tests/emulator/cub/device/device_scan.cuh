#pragma once

#include <cuda_runtime.h>

#include <numeric>

namespace cub {

struct DeviceScan {
  template <class T>
  static cudaError_t InclusiveSum(void* scratch, std::size_t& bytes, const T* in, T* out, int count,
                                  cudaStream_t stream) {
    bytes = 1;
    if (scratch == nullptr) return cudaSuccess;
    if (emulator::skips_kernels) count = 0;
    const emulator::DeviceAccess access;
    std::inclusive_scan(in, in + count, out);
    return emulator::queue(stream, 2);
  }
};

}  // namespace cub
