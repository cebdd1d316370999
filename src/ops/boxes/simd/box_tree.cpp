#include "ops/boxes/simd/box_tree.h"

#include <bit>

#include "core/dispatch.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {
namespace {

POINTKIT_INLINE unsigned places_meeting(const BoxNode& node, const geometry::AxisBounds& bounds) {
  constexpr int kBytes = kBytesFor<float, BoxNode::kWidth>;
  using Floats = Vector<float, kBytes>;
  std::uint64_t places = 0;
  for (int first = 0; first < BoxNode::kWidth; first += kLanes<float, kBytes>) {
    const auto along = [&](int axis) {
      return (load<kBytes>(&node.low[axis][first]) <= Floats(bounds.high[axis])) &
             (load<kBytes>(&node.high[axis][first]) >= Floats(bounds.low[axis]));
    };
    places |= (along(0) & along(1) & along(2)).mask() << first;
  }
  return static_cast<unsigned>(places);
}

/// Calls `take(box)` for each box whose bounds meet `bounds`, but skips nodes that have none below
/// `limit`, which `take` may lower.
template <class Take>
POINTKIT_INLINE void walk(const BoxTree& tree, const geometry::AxisBounds& bounds,
                          const std::int32_t& limit, const Take& take) {
  constexpr int kMostLevels = 11;  // 8^11 is above 2^31
  std::array<std::int32_t, kMostLevels * BoxNode::kWidth> waiting;
  std::array<std::int32_t, kMostLevels * BoxNode::kWidth> lowest_box;
  waiting[0] = tree.root;
  lowest_box[0] = 0;
  for (int count = 1; count > 0;) {
    if (lowest_box[--count] >= limit) continue;
    const BoxNode& node = tree.nodes[waiting[count]];
    const bool has_boxes = node.child[0] == BoxNode::kIsBox;
    for (unsigned places = places_meeting(node, bounds); places != 0; places &= places - 1) {
      const int place = std::countr_zero(places);
      if (has_boxes) {
        take(node.lowest_box[place]);
      } else {
        prefetch(tree.nodes + node.child[place], 0, sizeof(BoxNode));
        waiting[count] = node.child[place];
        lowest_box[count++] = node.lowest_box[place];
      }
    }
  }
}

constexpr std::int32_t kNoLimit = INT32_MAX;

}  // namespace

template <>
std::int64_t find_boxes<kIsa>(const BoxTree& tree, const geometry::AxisBounds& bounds,
                              std::int32_t* found) {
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
      walk(tree, geometry::AxisBounds::of(point), first, [&](std::int32_t box) {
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
      walk(tree, geometry::AxisBounds::of(point), kNoLimit, [&](std::int32_t box) {
        hits[count] = {row, box};
        count += geometry::holds(tree.boxes[box], point) ? 1 : 0;
      });
    }
  });
  rows.begin = row;
  return count;
}

}  // namespace pointkit::cpu::simd
