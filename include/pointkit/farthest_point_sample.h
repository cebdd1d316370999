#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

struct SampleOptions {
  /// Samples for each cloud. Empty shares `idx` evenly.
  std::vector<std::int64_t> k = {};  // NOLINT(*-member-init): GCC warns without it
  /// The first sample. One that is not finite moves to the first finite point.
  std::int64_t start = 0;
  /// One for each cloud, in place of `start`.
  std::vector<std::int64_t> starts = {};  // NOLINT(*-member-init)
  /// As in CloudCounts.
  std::optional<ConstView> counts = std::nullopt;
  /// A cloud is used up once only copies of its samples are left.
  bool distinct = false;
};

/// Picks, again and again, the point farthest from those picked; the lowest index wins a tie. No
/// point is picked twice, and once a cloud is used up the rest is -1.
///
/// @param points (N, D) or (B, N, D) floats
/// @param idx    (k,) for one cloud, (B, max k) for a padded batch, (sum of k,) for a stacked one
void farthest_point_sample(const ConstView& points, const View& idx,
                           const SampleOptions& options = {}, const Context& context = {});

/// The same by a table of distances, from point 0. A point's distance to the samples is the least
/// entry in their rows, NaN aside. Only its own entry keeps a sample from being picked again, and a
/// NaN there keeps a point from being picked at all while there are others.
///
/// @param distances (N, N) or (B, N, N) floats
/// @param idx       (k,) or (B, k); -1 if N is 0
void sample_by_distances(const ConstView& distances, const View& idx, const Context& context = {});

}  // namespace pointkit
