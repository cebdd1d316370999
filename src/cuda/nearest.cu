#include <algorithm>
#include <array>

#include "common/dispatch.h"
#include "cuda/nearest.cuh"
#include "cuda/traversal.cuh"

namespace pointkit::cuda {
namespace {

// Up to here, scanning a whole cloud takes about as long as the launches that would index it.
constexpr std::int64_t kLargestScanned = 1024;
// With more dimensions, boxes on the first three prune too little.
constexpr std::int64_t kMostIndexedDims = 8;

template <class T>
class Nearest {
 public:
  __device__ explicit Nearest(bool is_finite) : distance_(is_finite ? kInfinity<T> : kNaN<T>) {}

  [[nodiscard]] __device__ T reach() const { return distance_ > 0 ? distance_ : 0; }

  // An equally distant box matters only if it holds a lower index, so piles of duplicates prune.
  [[nodiscard]] __device__ bool wants(T distance, std::uint32_t index) const {
    return (distance < distance_) | ((distance == distance_) & (index < index_));
  }

  __device__ void take(T distance, std::uint32_t index) {
    const bool better = wants(distance, index);
    distance_ = better ? distance : distance_;
    index_ = better ? index : index_;
  }

  __device__ void write(T* distances, const Integers& indices, std::int64_t row) const {
    distances[row] = distance_;
    indices.set(row, index_ == kNoIndex ? -1 : std::int64_t{index_});
  }

 private:
  T distance_;
  std::uint32_t index_ = kNoIndex;
};

template <class T>
void search(const Gpu& gpu, const Tree<T>& queries, const Tree<T>& tree, const Neighbours& out) {
  using Walk = Traversal<T, Nearest<T>>;
  T* distances = out.distances.mutable_data<T>();
  const Integers indices(out.indices);
  for_each_warp<Registers::many>(
      gpu, queries.source.clouds.chunk_count(kLevelShift), sizeof(typename Walk::Block),
      [=] __device__(std::int64_t number) {
        const Chunk block = queries.source.clouds.chunk(number, kLevelShift);
        if (block.rows.size() == 0) return;
        const Point<T> query = queries.point(block.rows.begin + lane(), block.rows);
        Nearest<T> nearest(is_finite_number(query.at[0]));
        Walk(tree, block.cloud, queries.source, query, queries.levels[0][number], nearest).run();
        if (lane() < block.rows.size())
          nearest.write(distances, indices, queries.source.clouds[block.cloud].begin + query.index);
      });
}

// Brute force. A warp holds 32 points by a few axes in shared memory, and each lane the distances
// from its query to all of them in registers.
template <class T>
struct Scan {
  static constexpr int kTileAxes = 8;
  struct alignas(kPackBytes) Tile {
    std::array<std::array<T, kWarpSize>, kTileAxes> axes;
  };

  Points<T> queries;
  Points<T> points;
  T* distances;
  Integers indices;

  __device__ void operator()(std::int64_t number) const {
    const Chunk block = queries.clouds.chunk(number, kLevelShift);
    if (block.rows.size() == 0) return;
    const std::int64_t row = smaller(block.rows.begin + lane(), block.rows.end - 1);
    const Range candidates = points.clouds[block.cloud];
    Nearest<T> nearest(queries.is_finite(row));
    for (auto first = candidates.begin; first < candidates.end; first += kWarpSize) {
      std::array<T, kWarpSize> sums = {};
      for (std::int64_t axis = 0; axis < points.dims; axis += kTileAxes) {
        add_axes(row, {first, candidates.end}, {axis, smaller(axis + kTileAxes, points.dims)},
                 sums);
      }
#pragma unroll
      for (int i = 0; i < kWarpSize; ++i)
        nearest.take(sums[i], static_cast<std::uint32_t>(first - candidates.begin) + i);
    }
    if (lane() < block.rows.size()) nearest.write(distances, indices, row);
  }

  __device__ void add_axes(std::int64_t row, Range candidates, Range axes,
                           std::array<T, kWarpSize>& sums) const {
    auto& tile = warp_shared<Tile>();
    for (int i = 0; i < axes.size(); ++i) {
      const T value =
          lane() < candidates.size() ? points(candidates.begin + lane(), axes.begin + i) : kNaN<T>;
      tile.axes[i][lane()] = is_finite_number(value) ? value : kNaN<T>;
    }
    __syncwarp();
    for (int i = 0; i < axes.size(); ++i) {
      const T coordinate = queries(row, axes.begin + i);
#pragma unroll
      for (int point = 0; point < kWarpSize; ++point) {
        const T offset = coordinate - tile.axes[i][point];
        sums[point] += offset * offset;
      }
    }
    __syncwarp();
  }
};

template <class T>
void scan(const Gpu& gpu, const Points<T>& queries, const Points<T>& points,
          const Neighbours& out) {
  for_each_warp<Registers::many>(
      gpu, queries.clouds.chunk_count(kLevelShift), sizeof(typename Scan<T>::Tile),
      Scan<T>{queries, points, out.distances.mutable_data<T>(), Integers(out.indices)});
}

template <class T>
void fill_padding(const Gpu& gpu, const CloudRows& clouds, const Neighbours& out, bool is_all) {
  if (!is_all && clouds.form == CloudRows::Form::full) return;
  T* distances = out.distances.mutable_data<T>();
  const Integers indices(out.indices);
  for_each(gpu, out.indices.size(), [=] __device__(std::int64_t row) {
    if (!is_all && row < clouds[clouds.cloud_at(row)].end) return;
    distances[row] = 0;
    indices.set(row, -1);
  });
}

}  // namespace

void find_nearest(const Gpu& gpu, const ConstView& x, const ConstView& y, const DevicePairs& pairs,
                  const Neighbours& of_x, const Neighbours& of_y, bool both_ways) {
  visit_real(of_x.distances.dtype(), [&]<class T> {
    const Points<T> x_points(x, pairs.x.rows());
    const Points<T> y_points(y, pairs.y.rows());
    fill_padding<T>(gpu, x_points.clouds, of_x, false);
    fill_padding<T>(gpu, y_points.clouds, of_y, !both_ways);
    const std::int64_t x_size = pairs.host.x.largest();
    const std::int64_t y_size = pairs.host.y.largest();
    if (larger(x_size, y_size) <= kLargestScanned || x_points.dims > kMostIndexedDims) {
      scan(gpu, x_points, y_points, of_x);
      if (both_ways) scan(gpu, y_points, x_points, of_y);
      return;
    }
    // Each index serves twice: it is searched, and it groups the queries into the other.
    const SpatialIndex<T> x_index(gpu, x_points, x_size);
    const SpatialIndex<T> y_index(gpu, y_points, y_size);
    search(gpu, x_index.tree(), y_index.tree(), of_x);
    if (both_ways) search(gpu, y_index.tree(), x_index.tree(), of_y);
  });
}

}  // namespace pointkit::cuda
