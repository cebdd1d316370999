#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "pointkit/allocate.h"
#include "pointkit/coalesce.h"
#include "pointkit/context.h"
#include "pointkit/view.h"

// A box is a row of floats: x y z dx dy dz yaw about its centre, or in the plane x y dx dy yaw. A
// positive yaw, in radians, turns x towards y. A box with a size of 0 or less is empty. One that is
// not finite holds no point, suppresses nothing, and has an overlap of NaN.
namespace pointkit {

struct OverlapOptions {
  bool paired = false;  ///< box i of `a` with box i of `b` only
  bool bev = false;     ///< ignores z and dz
};

/// The volume, or in the plane the area, that two boxes share.
///
/// @param a, b    (..., N, 7) and (..., M, 7), or with 5 columns
/// @param overlap (..., N, M), or (..., N) if paired; float64 if `a` or `b` is, else float32
void box_overlap(const ConstView& a, const ConstView& b, const View& overlap,
                 const OverlapOptions& options = {}, const Context& context = {});

/// That over their union.
void box_iou(const ConstView& a, const ConstView& b, const View& iou,
             const OverlapOptions& options = {}, const Context& context = {});

/// The gradients of paired boxes. Where faces coincide, it is the mean of those on either side.
///
/// @param grad_a, grad_b the shape and dtype of their boxes
void box_overlap_grad(const ConstView& a, const ConstView& b, const ConstView& grad_overlap,
                      const View& grad_a, const View& grad_b, bool bev = false,
                      const Context& context = {});
void box_iou_grad(const ConstView& a, const ConstView& b, const ConstView& grad_iou,
                  const View& grad_a, const View& grad_b, bool bev = false,
                  const Context& context = {});

struct NmsOptions {
  /// (N,) int32 or int64. Only boxes with the same label suppress each other.
  std::optional<ConstView> labels = std::nullopt;
  bool bev = false;
  std::optional<std::int64_t> max_kept = std::nullopt;
};

/// Goes through the boxes by falling score, and keeps each whose IoU with no kept one is above
/// `threshold`. Equal scores go by index, and NaN comes last.
///
/// @param boxes  (N, 7) or (N, 5)
/// @param scores (N,) floats
/// @param idx    int32 or int64: the kept boxes, best first
/// @return how many are kept
std::int64_t nms(const ConstView& boxes, const ConstView& scores, double threshold,
                 const Allocate<View>& idx, const NmsOptions& options = {},
                 const Context& context = {});
std::int64_t nms(const ConstView& boxes, const ConstView& scores, double threshold, const View& idx,
                 const NmsOptions& options = {}, const Context& context = {});

// Below, points are (N, F) floats that start with x y z (x y for boxes in the plane), and boxes are
// (M, 7) or (M, 5); or both have a first axis of B clouds. A face belongs to its box.

/// Makes a batch ragged, as CloudCounts does.
struct BoxCounts {
  std::optional<ConstView> points = std::nullopt;
  std::optional<ConstView> boxes = std::nullopt;
};

/// @param idx (..., N) int32 or int64: the first box that holds each point, or -1. Or, unless the
///            clouds are stacked, (..., N, M) bool: whether each box does.
void points_in_boxes(const ConstView& points, const ConstView& boxes, const View& idx,
                     const BoxCounts& counts = {}, const Context& context = {});

/// @param idx        (..., M, k) int32 or int64: each box's first k points by index, then -1
/// @param num_points (..., M), the same dtype: the number of all that it holds
void box_query(const ConstView& boxes, const ConstView& points, const View& idx,
               const View& num_points, const BoxCounts& counts = {}, const Context& context = {});

struct RoiPoolOptions {
  Reduce reduce = Reduce::max;
  /// A cell takes only this many points, the first by index.
  std::optional<std::int64_t> max_points = std::nullopt;
  BoxCounts counts = {};
  /// For max and min: an array like the features, whose extremes choose the points in their place.
  /// That is how a change of the features reaches the result.
  std::optional<ConstView> ranked_by = std::nullopt;
  /// Along a box's length, width and height: points this far outside it count in the nearest cell.
  /// The walls between cells stay where they are.
  std::array<double, 3> margin = {};
};

/// Cuts each box into cells along its own axes, and reduces the features of each cell's points.
///
/// @param boxes    with 7 columns
/// @param features (..., N, C) floats
/// @param y        (..., M, X, Y, Z, C), the dtype of `features`; an empty cell is 0
void roi_pool(const ConstView& boxes, const ConstView& points, const ConstView& features,
              const View& y, const RoiPoolOptions& options = {}, const Context& context = {});

/// @param grad_y, grad_features the shapes of `y` and `features`, and their dtype
void roi_pool_grad(const ConstView& boxes, const ConstView& points, const ConstView& features,
                   const ConstView& grad_y, const View& grad_features,
                   const RoiPoolOptions& options = {}, const Context& context = {});

}  // namespace pointkit
