#pragma once

#include <cstdint>

#include "core/range.h"
#include "ops/boxes/simd/overlap.h"

namespace pointkit::cpu::simd {

/// The solid ones of some boxes, under a tree of bounds.
struct BoxTree : BoundsTree {
  const SolvedBox* boxes;
};

/// Lists the boxes whose bounds meet `bounds`, in no special order, and returns their number.
template <Isa>
std::int64_t find_boxes(const BoxTree& tree, const AxisBounds& bounds, std::int32_t* found);

/// Rows of float32 or float64 that start with x y z, or if they are flat with x y.
struct ScenePoints {
  Source data;
  std::int64_t columns;
  bool is_flat;

  template <class T>
  [[nodiscard]] POINTKIT_INLINE geometry::Place<double> at(std::int64_t row) const {
    const T* point = data.as<T>() + row * columns;
    return {point[0], point[1], is_flat ? 0 : point[2]};
  }
};

/// idx[row] = the first box that holds that point, or -1.
template <Isa>
void find_first_boxes(const BoxTree& tree, const ScenePoints& points, Range rows, Target idx);

struct Hit {
  std::int64_t row;
  std::int64_t box;
};

/// find_hits stops after the point that brings it to this many, which stay in the nearest cache.
constexpr std::int64_t kEnoughHits = 512;

/// Lists pairs of a point and a box that holds it, point by point, and returns their number. It
/// moves `rows.begin` past the points that are done.
template <Isa>
std::int64_t find_hits(const BoxTree& tree, const ScenePoints& points, Range& rows, Hit* hits);

}  // namespace pointkit::cpu::simd
