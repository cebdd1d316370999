#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "cuda/spatial_index.cuh"
#include "cuda/warp.cuh"

namespace pointkit::cuda {

/// Walks one cloud's tree with a warp of neighbouring queries, near boxes first. Each lane has a
/// query, and a collector that keeps its results:
///
/// - `reach()`: the greatest distance that it still wants, at least 0.
/// - `wants(distance, index)`: whether such a point would improve it.
/// - `take(distance, index)`: a point, whose distance is NaN if it is not finite.
template <class T, class Collector>
class Traversal {
 public:
  /// The shared memory of a warp.
  using Block = std::array<Point<T>, kWarpSize>;

  /// @param around a box around the queries of all lanes
  __device__ Traversal(const Tree<T>& tree, std::int64_t cloud, const Points<T>& queries,
                       const Point<T>& query, const Box<T>& around, Collector& collector)
      : tree_(tree),
        cloud_(cloud),
        rows_(tree.source.clouds[cloud]),
        queries_(queries),
        query_(query),
        around_(around),
        collector_(collector) {}

  __device__ void run() {
    if (rows_.size() > 0) visit<kMaxLevels - 1>(0);
  }

 private:
  using Corner = std::array<T, kAxes>;

  // Distances to points and to boxes all go through here; as rounding is monotonic, a box is then
  // never farther than a point in it.
  template <class Offset>
  __device__ static T squared_length(const Offset& offset) {
    const T x = offset(0);
    const T y = offset(1);
    const T z = offset(2);
    return (x * x + y * y) + z * z;
  }

  __device__ static T gap(const Box<T>& box, const Corner& low, const Corner& high) {
    return squared_length([&](int axis) {
      return std::max(std::max(box.low[axis] - high[axis], low[axis] - box.high[axis]), T{0});
    });
  }

  // Keeps the order of distances, though some that differ may become equal.
  __device__ static std::uint32_t ordinal(T distance) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(distance)) & INT32_MAX;
  }

  // The levels above a cloud's own top have one child, which has no box.
  template <int Level>
  __device__ __forceinline__ void visit(int node) {
    const int count = static_cast<int>(Tree<T>::box_count(rows_.size(), Level));
    const bool has_boxes = Level == 0 || count > 1;
    const Box<T>* boxes = has_boxes ? tree_.boxes(cloud_, Level) + node * kWarpSize : nullptr;
    std::uint32_t near = 0;
    std::uint32_t turn = lane() == 0 ? 0 : kDone;
    if (has_boxes && node * kWarpSize + lane() < count) {
      const Box<T> box = boxes[lane()];
      near = ordinal(gap(box, around_.low, around_.high));
      // Many boxes touch that of the queries, so they are ordered by their centres.
      turn = (ordinal(squared_length([&](int axis) {
                return (box.low[axis] + box.high[axis]) - (around_.low[axis] + around_.high[axis]);
              })) &
              ~(kWarpSize - 1U)) |
             lane();
    }
    while (true) {
      const std::uint32_t next = warp_min(near <= reach_ ? turn : kDone);
      if (next == kDone) return;
      const auto child = static_cast<int>(next % kWarpSize);
      if (child == lane()) turn = kDone;
      if (has_boxes) {
        const Box<T> box = boxes[child];
        if (!any_lane(collector_.wants(gap(box, query_.at, query_.at), box.lowest_index))) continue;
      }
      if constexpr (Level > 0) {
        visit<Level - 1>(node * kWarpSize + child);
      } else {
        scan(node * kWarpSize + child);
      }
    }
  }

  __device__ __forceinline__ void scan(std::int64_t number) {
    auto& block = warp_shared<Block>();
    block[lane()] = tree_.point(rows_.begin + number * kWarpSize + lane(), rows_);
    __syncwarp();
    const auto distance_to = [&](const Point<T>& point) {
      return squared_length([&](int axis) { return query_.at[axis] - point.at[axis]; });
    };
    if (queries_.dims <= kAxes) {
#pragma unroll 8
      for (const Point<T> point : block) collector_.take(distance_to(point), point.index);
    } else {
      for (const Point<T>& point : block) take_with_other_axes(distance_to(point), point.index);
    }
    __syncwarp();
    reach_ = ~warp_min(~ordinal(collector_.reach()));
  }

  __device__ void take_with_other_axes(T distance, std::uint32_t index) {
    if (!collector_.wants(distance, index)) return;
    const std::int64_t row = queries_.clouds[cloud_].begin + query_.index;
    for (std::int64_t axis = kAxes; axis < queries_.dims; ++axis) {
      const T offset = queries_(row, axis) - tree_.source(rows_.begin + index, axis);
      distance += offset * offset;
    }
    collector_.take(distance, index);
  }

  static constexpr std::uint32_t kDone = UINT32_MAX;

  const Tree<T>& tree_;
  std::int64_t cloud_;
  Range rows_;
  const Points<T>& queries_;
  const Point<T>& query_;
  const Box<T>& around_;
  Collector& collector_;
  std::uint32_t reach_ = UINT32_MAX;  ///< the greatest ordinal that any lane wants
};

}  // namespace pointkit::cuda
