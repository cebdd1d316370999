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
  /// The same where that is an estimate: if it is wrong, a search loses a few milliseconds at most.
  static constexpr double kMostDistancesRisked = 0x1p33;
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
        scans(suits_scanning(pairs, both_ways)),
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
    if (points.largest() <= kLargestAlwaysScanned) return true;
    if (!switches.short_ways) return false;
    const double most = static_cast<double>(larger(queries.row_count, kWarpsThatFillAGpu)) *
                        static_cast<double>(points.largest());
    // The sizes of stacked clouds with counts on the GPU are not known, but are mostly alike.
    const bool is_unknown = points.rows.empty() && !points.padded;
    const double likely = is_unknown ? most / static_cast<double>(points.count) : most;
    return likely <= kMostDistancesScanned && most <= kMostDistancesRisked;
  }

  [[nodiscard]] bool suits_scanning(const CloudPairs& pairs, bool both_ways) const {
    if (pairs.dims > kMostIndexedDims) return true;
    if (both_ways) return is_small(pairs.x, pairs.y) && is_small(pairs.y, pairs.x);
    // Warps need no index of the queries, so one that is built already costs them no launch.
    if (pairs.y_trees != nullptr && pairs.y.largest() > kLargestAlwaysScanned && fits_warps(pairs))
      return false;
    return is_small(pairs.x, pairs.y);
  }

  [[nodiscard]] bool fits_warps(const CloudPairs& pairs) const {
    return length <= kLongestWarpList && (pairs.selection.by_index || length > kLongestLaneList ||
                                          pairs.x.row_count < kLanesThatFillAGpu);
  }

  [[nodiscard]] bool suits_warps(const CloudPairs& pairs, bool both_ways) const {
    if (!switches.short_ways || pairs.dims > kMostIndexedDims) return false;
    if (both_ways)
      return scans && smaller(pairs.x.row_count, pairs.y.row_count) < kLanesThatFillAGpu;
    return (scans && pairs.selection.by_index) || fits_warps(pairs);
  }
};

}  // namespace pointkit::cuda
