#pragma once

#include <cstdint>

#include "core/clouds.h"
#include "runtime/gpu_switches.h"

namespace pointkit::cuda {

/// Which kernels a search takes. All give the same bits. The thresholds come from counting launches
/// and instructions; none has been measured.
struct SearchPlan {
  /// Up to here, scanning a whole cloud costs a query less than its share of a sort.
  static constexpr std::int64_t kLargestAlwaysScanned = 1024;
  /// This many distances take about as long as the launches that would build an index.
  static constexpr double kMostDistancesScanned = 0x1p28;
  /// With more dimensions, boxes on the first three prune too little.
  static constexpr std::int64_t kMostIndexedDims = 8;
  /// Fewer queries take as long as this many, since each has a warp at most.
  static constexpr std::int64_t kWarpsThatFillAGpu = 4096;
  /// From here on, a lane for each query fills it too, and a point that is loaded serves 32.
  static constexpr std::int64_t kLanesThatFillAGpu = 32'768;
  static constexpr std::int64_t kLongestLaneList = 32;
  static constexpr std::int64_t kLongestWarpList = 128;

  SearchPlan(const CloudPairs& pairs, bool both_ways)
      : length(larger(smaller(pairs.selection.k, pairs.y.largest()), 1)),
        scans(pairs.dims > kMostIndexedDims ||
              larger(pairs.x.largest(), pairs.y.largest()) <= kLargestAlwaysScanned ||
              (is_small(pairs.x, pairs.y) && (!both_ways || is_small(pairs.y, pairs.x)))),
        per_warp(suits_warps(pairs, both_ways)) {}

  std::int64_t length;  ///< of a list: k, or the most points that there are
  bool scans;           ///< else it builds an index
  bool per_warp;        ///< whether a warp serves each query, or a lane

  /// Whether the lists are too long for registers, or of doubles, which take twice as many.
  [[nodiscard]] bool needs_heaps(const Selection& selection, DType dtype) const {
    return !per_warp && !selection.is_nearest() &&
           (selection.by_index || length > kLongestLaneList || dtype == DType::float64);
  }

 private:
  static bool is_small(const Clouds& queries, const Clouds& points) {
    // The sizes of stacked clouds with counts on the GPU are not known, and taken to be equal.
    const bool is_unknown = points.rows.empty() && !points.padded;
    const std::int64_t size =
        is_unknown ? points.row_count / larger(points.count, 1) : points.largest();
    return switches.short_ways &&
           static_cast<double>(larger(queries.row_count, kWarpsThatFillAGpu)) *
                   static_cast<double>(size) <=
               kMostDistancesScanned;
  }

  [[nodiscard]] bool suits_warps(const CloudPairs& pairs, bool both_ways) const {
    if (!switches.short_ways || pairs.dims > kMostIndexedDims) return false;
    if (both_ways)
      return scans && smaller(pairs.x.row_count, pairs.y.row_count) < kLanesThatFillAGpu;
    if (pairs.selection.by_index) return scans || length <= kLongestWarpList;
    return length <= kLongestWarpList &&
           (length > kLongestLaneList || pairs.x.row_count < kLanesThatFillAGpu);
  }
};

}  // namespace pointkit::cuda
