#pragma once

#include <bit>

#include "engines/bounds/bounds.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

POINTKIT_INLINE unsigned places_meeting(const BoundsNode& node, const AxisBounds& bounds) {
  constexpr int kBytes = kBytesFor<float, BoundsNode::kWidth>;
  using Floats = Vector<float, kBytes>;
  std::uint64_t places = 0;
  for (int first = 0; first < BoundsNode::kWidth; first += kLanes<float, kBytes>) {
    const auto along = [&](int axis) {
      return (load<kBytes>(&node.low[axis][first]) <= Floats(bounds.high[axis])) &
             (load<kBytes>(&node.high[axis][first]) >= Floats(bounds.low[axis]));
    };
    places |= (along(0) & along(1) & along(2)).mask() << first;
  }
  return static_cast<unsigned>(places);
}

/// Calls `take(item)` for each item whose bounds meet `bounds`, but skips nodes that have none
/// below `limit`, which `take` may lower.
template <class Take>
POINTKIT_INLINE void walk(const BoundsTree& tree, const AxisBounds& bounds,
                          const std::int32_t& limit, const Take& take) {
  constexpr int kMostLevels = 11;  // 8^11 is above 2^31
  std::array<std::int32_t, kMostLevels * BoundsNode::kWidth> waiting;
  std::array<std::int32_t, kMostLevels * BoundsNode::kWidth> lowest_item;
  waiting[0] = tree.root;
  lowest_item[0] = 0;
  for (int count = 1; count > 0;) {
    if (lowest_item[--count] >= limit) continue;
    const BoundsNode& node = tree.nodes[waiting[count]];
    const bool has_items = node.child[0] == BoundsNode::kIsItem;
    for (unsigned places = places_meeting(node, bounds); places != 0; places &= places - 1) {
      const int place = std::countr_zero(places);
      if (has_items) {
        take(node.lowest_item[place]);
      } else {
        prefetch(tree.nodes + node.child[place], 0, sizeof(BoundsNode));
        waiting[count] = node.child[place];
        lowest_item[count++] = node.lowest_item[place];
      }
    }
  }
}

constexpr std::int32_t kNoLimit = INT32_MAX;

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
