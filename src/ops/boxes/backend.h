#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/clouds.h"
#include "core/device.h"
#include "core/ordinal.h"
#include "ops/boxes/overlap.h"
#include "pointkit/boxes.h"

namespace pointkit {

/// A checked array of boxes.
struct Boxes {
  const ConstView& array;
  geometry::BoxFormat format;

  [[nodiscard]] std::int64_t count() const { return array.size() / format.columns; }
};

struct BoxPairs {
  Boxes a;
  Boxes b;
  geometry::Measure what;
};

struct Suppression {
  Boxes boxes;
  const ConstView& scores;
  const std::optional<ConstView>& labels;
  std::int64_t max_kept;
  double threshold;
  bool is_float32;

  /// Compares as a user would compare the result of box_iou with the threshold.
  POINTKIT_PORTABLE static bool is_above(double iou, double threshold, bool is_float32) {
    return is_float32 ? static_cast<float>(iou) > static_cast<float>(threshold) : iou > threshold;
  }

  /// Rises as the score falls, within the bits of T.
  template <class T>
  POINTKIT_PORTABLE static std::uint64_t key_of(T score) {
    constexpr T kBest = std::numeric_limits<T>::infinity();
    return ordinal(kBest, 0) - (score == score ? ordinal(score, 0) : ordinal(-kBest, 0) - 1);
  }
};

struct BoxesAndPoints {
  Boxes boxes;
  const ConstView& points;
  Clouds box_clouds;
  Clouds point_clouds;
  std::vector<Segment> segments;  ///< entries: a cloud's points; rows: its boxes
};

struct RoiPooling {
  BoxesAndPoints scene;
  const ConstView& features;
  const ConstView* picked;  ///< if not null, the result has its values at the features' winners
  geometry::Cells cells;
  Reduce reduce;
  std::int64_t max_points;

  [[nodiscard]] std::int64_t channels() const { return features.extent(-1); }
  [[nodiscard]] std::int64_t cell_count() const { return scene.boxes.count() * cells.count(); }
};

}  // namespace pointkit

// No output is empty.
namespace pointkit::backend {

template <Device>
void measure_pairs(const BoxPairs& pairs, const View& out, const Context& context);

template <Device>
void measure_pairs_grad(const BoxPairs& pairs, const ConstView& grad, const View& grad_a,
                        const View& grad_b, const Context& context);

template <Device>
void measure_all_pairs(const BoxPairs& pairs, const View& out, const Context& context);

/// There is at least one box, and room for one.
template <Device>
std::int64_t nms(const Suppression& job, const Allocate<View>& allocate, const Context& context);

template <Device>
void first_boxes(const BoxesAndPoints& scene, const View& idx, const Context& context);

template <Device>
void mask_boxes(const BoxesAndPoints& scene, const View& mask, const Context& context);

/// `idx` may be empty.
template <Device>
void box_query(const BoxesAndPoints& scene, const View& idx, const View& num_points,
               const Context& context);

template <Device>
void roi_pool(const RoiPooling& job, const View& y, const Context& context);

template <Device>
void roi_pool_grad(const RoiPooling& job, const ConstView& grad_y, const View& grad_features,
                   const Context& context);

}  // namespace pointkit::backend
