// What cmake/Nvcc.cmake builds to try a CUDA toolchain. It is never run.
#include <cub/device/device_scan.cuh>

#include "runtime/cuda/launch.cuh"

#if !defined(POINTKIT_EMULATED) && __CUDACC_VER_MAJOR__ < 12
#error "nvcc must be version 12 or later"
#endif

void pointkit::cuda::throw_if_failed(cudaError_t /*status*/) {}

void count_up(const pointkit::cuda::Gpu& gpu, std::int64_t* numbers) {
  pointkit::cuda::for_each(gpu, 1, [=] __device__(std::int64_t i) { numbers[i] = i; });
}

int main() { return 0; }
