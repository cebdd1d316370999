#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>

#include "core/inline.h"
#include "core/range.h"
#include "pointkit/chamfer.h"

namespace pointkit {

/// What chamfer_distance_grad is given for one of the clouds.
struct ChamferGradSide {
  const ConstView& points;
  const ConstView& indices;
  const ConstView& grad_dist;
  const std::optional<View>& grad_points;
  std::int64_t slots = 1;  ///< indices for each point
};

/// Other pairs give 0, and are left out of the batch mean.
POINTKIT_PORTABLE bool has_both_sides(const Segment& pair) {
  return pair.entries.size() > 0 && pair.rows.size() > 0;
}

inline std::int64_t count_with_both_sides(std::span<const Segment> pairs) {
  // In a lambda, since below -O2 GCC cannot force inlining through a pointer.
  return std::ranges::count_if(pairs, [](const Segment& pair) { return has_both_sides(pair); });
}

/// What the sum of all mean distances is divided by.
/// @param full_pairs how many pairs have both sides
POINTKIT_PORTABLE double loss_divisor(const ChamferLossOptions& options, std::int64_t full_pairs) {
  const std::int64_t pairs = options.reduction == BatchReduction::mean ? larger(full_pairs, 1) : 1;
  return static_cast<double>(options.directions == Directions::mean ? 2 * pairs : pairs);
}

/// The derivative of `scale` times a point's term of the loss, by its squared distance.
template <class T>
POINTKIT_PORTABLE T loss_slope(T scale, T distance, bool squared) {
  if (squared) return scale;
  return distance > 0 ? scale / (2 * std::sqrt(distance)) : 0;
}

}  // namespace pointkit
