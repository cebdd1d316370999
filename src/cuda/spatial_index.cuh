#pragma once

#include <array>
#include <cstdint>

#include "cuda/launch.cuh"
#include "cuda/points.cuh"

namespace pointkit::cuda {

/// The axes that are indexed. Fewer are padded with zeros, which change no bit of a distance.
constexpr int kAxes = 3;

/// A node has a child for each lane, and a block a point for each.
constexpr int kLevelShift = 5;
constexpr int kMaxLevels = 6;

constexpr std::uint32_t kNoIndex = UINT32_MAX;

/// A point that is not finite has NaN for its coordinates.
template <class T>
struct alignas(kPackBytes) Point {
  std::array<T, kAxes> at;
  std::uint32_t index;  ///< in its cloud
};

/// An empty box has `low` at +inf and `high` at -inf.
template <class T>
struct alignas(kPackBytes) Box {
  std::array<T, kAxes> low;
  std::array<T, kAxes> high;
  std::uint32_t lowest_index;
};

/// What a kernel needs of a SpatialIndex.
template <class T>
struct Tree {
  Points<T> source;
  Point<T>* points;                        ///< each cloud's in its own rows, along the curve
  std::array<Box<T>*, kMaxLevels> levels;  ///< a box for each chunk of shift_of(level)

  static constexpr int shift_of(int level) { return (level + 1) * kLevelShift; }

  static constexpr std::int64_t box_count(std::int64_t cloud_size, int level) {
    return (cloud_size + (std::int64_t{1} << shift_of(level)) - 1) >> shift_of(level);
  }

  /// The first level whose boxes fit one node.
  static constexpr int top_level(std::int64_t cloud_size) {
    int level = 0;
    while (box_count(cloud_size, level) > kWarpSize) ++level;
    return level;
  }

  [[nodiscard]] __device__ const Box<T>* boxes(std::int64_t cloud, int level) const {
    return levels[level] + source.clouds.first_chunk(cloud, shift_of(level));
  }

  /// The point at a position of `rows`, or past their end one that nothing is near.
  [[nodiscard]] __device__ Point<T> point(std::int64_t position, Range rows) const {
    return position < rows.end ? points[position] : Point<T>{{kNaN<T>, kNaN<T>, kNaN<T>}, kNoIndex};
  }
};

/// All clouds of a batch, each in Hilbert order, in blocks of 32 under a 32-wide tree of boxes.
template <class T>
class SpatialIndex {
 public:
  /// @param largest no cloud has more points
  SpatialIndex(const Gpu& gpu, const Points<T>& points, std::int64_t largest);

  [[nodiscard]] const Tree<T>& tree() const { return tree_; }

 private:
  Buffer<Point<T>> points_;
  Buffer<Box<T>> boxes_;
  Tree<T> tree_;
};

}  // namespace pointkit::cuda
