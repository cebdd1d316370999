#include "ops/boxes/simd/box_tree.h"

#include "core/dispatch.h"
#include "engines/bounds/simd/walk.h"

namespace pointkit::cpu::simd {

template <>
std::int64_t find_boxes<kIsa>(const BoxTree& tree, const AxisBounds& bounds, std::int32_t* found) {
  std::int64_t count = 0;
  walk(tree, bounds, kNoLimit, [&](std::int32_t box) { found[count++] = box; });
  return count;
}

template <>
void find_first_boxes<kIsa>(const BoxTree& tree, const ScenePoints& points, Range rows,
                            Target idx) {
  visit_real(points.data.dtype, [&]<class T> {
    for (auto row = rows.begin; row < rows.end; ++row) {
      const geometry::Place<double> point = points.at<T>(row);
      std::int32_t first = kNoLimit;
      walk(tree, geometry::bounds_of(point), first, [&](std::int32_t box) {
        first = (geometry::holds(tree.boxes[box], point) & (box < first)) ? box : first;
      });
      visit_index(idx.dtype,
                  [&]<class Index> { idx.as<Index>()[row] = first == kNoLimit ? -1 : first; });
    }
  });
}

template <>
std::int64_t find_hits<kIsa>(const BoxTree& tree, const ScenePoints& points, Range& rows,
                             Hit* hits) {
  std::int64_t count = 0;
  std::int64_t row = rows.begin;
  visit_real(points.data.dtype, [&]<class T> {
    for (const auto end = rows.end; row < end && count < kEnoughHits; ++row) {
      const geometry::Place<double> point = points.at<T>(row);
      walk(tree, geometry::bounds_of(point), kNoLimit, [&](std::int32_t box) {
        hits[count] = {row, box};
        count += geometry::holds(tree.boxes[box], point) ? 1 : 0;
      });
    }
  });
  rows.begin = row;
  return count;
}

}  // namespace pointkit::cpu::simd
