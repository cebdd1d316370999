// The usual Chamfer kernel, as a baseline: each block scans the other cloud through shared memory.

#include <cuda_runtime.h>

#include <array>
#include <cmath>

namespace {

constexpr int kThreads = 256;
constexpr int kQueriesPerThread = 4;  // so that a point read from shared memory serves several

struct alignas(16) Point {
  float x, y, z;
};

}  // namespace

extern __shared__ uint4 shared_memory[];  // NOLINT(*-c-arrays)

// Both clouds are (batch, size, 3), where size is a multiple of kThreads * kQueriesPerThread.
__global__ void nearest_kernel(const float* queries, const float* points, int size,
                               float* distances, int* indices) {
  auto* tile = reinterpret_cast<Point*>(shared_memory);
  const int thread = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * kThreads * kQueriesPerThread;
  const float* cloud = points + first / size * size * 3;
  const auto read = [](const float* at) { return Point{at[0], at[1], at[2]}; };
  std::array<Point, kQueriesPerThread> own;
  std::array<float, kQueriesPerThread> best;
  std::array<int, kQueriesPerThread> winner = {};
#pragma unroll
  for (int q = 0; q < kQueriesPerThread; ++q) {
    own[q] = read(queries + (first + q * kThreads + thread) * 3);
    best[q] = INFINITY;
  }
  for (int start = 0; start < size; start += kThreads) {
    tile[thread] = read(cloud + (start + thread) * 3);
    __syncthreads();
#pragma unroll 8
    for (int i = 0; i < kThreads; ++i) {
      const Point point = tile[i];
#pragma unroll
      for (int q = 0; q < kQueriesPerThread; ++q) {
        const Point offset = {own[q].x - point.x, own[q].y - point.y, own[q].z - point.z};
        const float distance = offset.x * offset.x + offset.y * offset.y + offset.z * offset.z;
        if (distance < best[q]) {
          best[q] = distance;
          winner[q] = start + i;
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int q = 0; q < kQueriesPerThread; ++q) {
    distances[first + q * kThreads + thread] = best[q];
    indices[first + q * kThreads + thread] = winner[q];
  }
}

extern "C" int nearest(const float* queries, const float* points, int batch, int size,
                       float* distances, int* indices) {
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(batch * size / (kThreads * kQueriesPerThread));
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = kThreads * sizeof(Point);
  return cudaLaunchKernelEx(&config, nearest_kernel, queries, points, size, distances, indices);
}
