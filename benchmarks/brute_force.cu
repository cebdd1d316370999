// The usual kernels, as baselines: searches scan the other cloud through shared memory, and
// sampling gives each cloud one block.

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace {

constexpr int kThreads = 256;
constexpr int kQueriesPerThread = 4;  // so that a point read from shared memory serves several

struct alignas(16) Point {
  float x, y, z;
};

template <class... Parameters, class... Arguments>
int launch(void (*kernel)(Parameters...), int blocks, int threads, Arguments... arguments) {
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.dynamicSmemBytes = threads * sizeof(Point);
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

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
  return launch(nearest_kernel, batch * size / (kThreads * kQueriesPerThread), kThreads, queries,
                points, size, distances, indices);
}

constexpr int kNeighbours = 16;

__global__ void neighbours_kernel(const float* queries, int count, const float* points, int size,
                                  int* indices) {
  auto* tile = reinterpret_cast<Point*>(shared_memory);
  const int thread = static_cast<int>(threadIdx.x);
  const int query = static_cast<int>(blockIdx.x) * kThreads + thread;
  const float* own = queries + std::min(query, count - 1) * 3;
  const Point centre = {own[0], own[1], own[2]};
  std::array<float, kNeighbours> keys;
  std::array<int, kNeighbours> winners;
  keys.fill(INFINITY);
  winners.fill(-1);
  for (int start = 0; start < size; start += kThreads) {
    const float* at = points + std::min(start + thread, size - 1) * 3;
    tile[thread] = {start + thread < size ? at[0] : NAN, at[1], at[2]};
    __syncthreads();
    for (int i = 0; i < kThreads; ++i) {
      const Point offset = {centre.x - tile[i].x, centre.y - tile[i].y, centre.z - tile[i].z};
      const float key = offset.x * offset.x + offset.y * offset.y + offset.z * offset.z;
      if (!(key < keys.back())) continue;
#pragma unroll
      for (int slot = kNeighbours - 1; slot >= 0; --slot) {
        const int before = std::max(slot - 1, 0);
        const bool shifts = slot > 0 && key < keys[before];
        winners[slot] = shifts ? winners[before] : key < keys[slot] ? start + i : winners[slot];
        keys[slot] = shifts ? keys[before] : std::min(key, keys[slot]);
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int slot = 0; slot < kNeighbours; ++slot) {
    if (query < count) indices[query * kNeighbours + slot] = winners[slot];
  }
}

// The first points by index within the radius. A thread stops when its ball is full, and small
// blocks spread a few thousand queries over all multiprocessors.
__global__ void ball_kernel(const float* __restrict__ queries, int count,
                            const float* __restrict__ points, int size, float radius,
                            int* __restrict__ indices) {
  const int query = static_cast<int>(blockIdx.x * 32 + threadIdx.x);
  if (query >= count) return;
  const Point centre = {queries[query * 3], queries[query * 3 + 1], queries[query * 3 + 2]};
  int found = 0;
#pragma unroll 4
  for (int i = 0; i < size; ++i) {
    const Point offset = {centre.x - points[i * 3], centre.y - points[i * 3 + 1],
                          centre.z - points[i * 3 + 2]};
    if (offset.x * offset.x + offset.y * offset.y + offset.z * offset.z >= radius * radius)
      continue;
    indices[query * kNeighbours + found] = i;
    if (++found == kNeighbours) return;
  }
  for (; found < kNeighbours; ++found) indices[query * kNeighbours + found] = -1;
}

// The nearest points, or with a positive `radius` those of a ball.
extern "C" int neighbours(const float* queries, int count, const float* points, int size,
                          float radius, int* indices) {
  if (radius > 0)
    return launch(ball_kernel, (count + 31) / 32, 32, queries, count, points, size, radius,
                  indices);
  return launch(neighbours_kernel, (count + kThreads - 1) / kThreads, kThreads, queries, count,
                points, size, indices);
}

// `distances` starts at +inf.
__global__ void __launch_bounds__(1024) sample_kernel(const float* points, int size, int count,
                                                      int threads, float* distances, int* samples) {
  struct Best {
    float distance;
    int index;
  };
  auto* best = reinterpret_cast<Best*>(shared_memory);
  const int thread = static_cast<int>(threadIdx.x);
  const int cloud = static_cast<int>(blockIdx.x);
  points += cloud * size * 3;
  distances += cloud * size;
  for (int round = 0, last = 0; round < count; ++round) {
    if (thread == 0) samples[cloud * count + round] = last;
    const Point sample = {points[last * 3], points[last * 3 + 1], points[last * 3 + 2]};
    Best own = {-1, 0};
    for (int i = thread; i < size; i += threads) {
      const Point offset = {points[i * 3] - sample.x, points[i * 3 + 1] - sample.y,
                            points[i * 3 + 2] - sample.z};
      const float distance =
          std::min(distances[i], offset.x * offset.x + offset.y * offset.y + offset.z * offset.z);
      distances[i] = distance;
      if (distance > own.distance) own = {distance, i};
    }
    best[thread] = own;
    __syncthreads();
    for (int half = threads / 2; half > 0; half /= 2) {
      if (thread < half && best[thread + half].distance > best[thread].distance)
        best[thread] = best[thread + half];
      __syncthreads();
    }
    last = best[0].index;
    __syncthreads();
  }
}

extern "C" int sample(const float* points, int batch, int size, int count, int threads,
                      float* distances, int* samples) {
  return launch(sample_kernel, batch, threads, points, size, count, threads, distances, samples);
}
