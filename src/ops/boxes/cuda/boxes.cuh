#pragma once

#include <cstdint>

#include "ops/boxes/backend.h"
#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {

using SolvedBox = geometry::Box<double>;

/// An array of boxes as it was given.
struct BoxRows {
  Floats<double> values;
  geometry::BoxFormat format;

  explicit BoxRows(const Boxes& boxes) : values(boxes.array), format(boxes.format) {}

  __device__ SolvedBox operator[](std::int64_t row) const {
    geometry::Parameters<double> given;
#pragma unroll
    for (int i = 0; i < geometry::kParameters; ++i) {
      const int column = format.column_of(i);
      given[i] =
          column < 0 ? geometry::BoxFormat::default_of(i) : values[row * format.columns + column];
    }
    return geometry::make_box(format.widened(given));
  }
};

/// Boxes with their bounds, which rule out most pairs without arithmetic in double.
class SolvedBoxes {
 public:
  struct Arrays {
    SolvedBox* boxes;
    AxisBounds* bounds;
  };

  /// @param order the row of each box, or null
  SolvedBoxes(const Gpu& gpu, const Boxes& boxes, const std::uint32_t* order = nullptr);

  static std::int64_t bytes(const Boxes& boxes) {
    return boxes.count() * static_cast<std::int64_t>(sizeof(SolvedBox) + sizeof(AxisBounds));
  }
  [[nodiscard]] Arrays arrays() const { return {boxes_.data(), bounds_.data()}; }

 private:
  Buffer<SolvedBox> boxes_;
  Buffer<AxisBounds> bounds_;
};

/// The boxes and points of a call, as a kernel sees them.
struct Scene : SolvedBoxes::Arrays {
  Floats<double> coordinates;
  std::int64_t columns;
  bool is_flat;
  CloudRows box_clouds;
  CloudRows point_clouds;

  [[nodiscard]] __device__ geometry::Place<double> point(std::int64_t row) const {
    return {coordinates[row * columns], coordinates[row * columns + 1],
            is_flat ? 0 : coordinates[row * columns + 2]};
  }

  [[nodiscard]] __device__ bool holds(std::int64_t box, const geometry::Place<double>& at) const {
    return bounds[box].meets(geometry::bounds_of(at)) && geometry::holds(boxes[box], at);
  }

  /// The rows of `others` in the cloud of a row of `own`; none for padding.
  __device__ static Range partners(const CloudRows& own, std::int64_t row,
                                   const CloudRows& others) {
    const std::int64_t cloud = own.cloud_at(row);
    return row < own[cloud].end ? others[cloud] : Range{0, 0};
  }
  [[nodiscard]] __device__ Range boxes_of(std::int64_t row) const {
    return partners(point_clouds, row, box_clouds);
  }
  [[nodiscard]] __device__ Range points_of(std::int64_t box) const {
    return partners(box_clouds, box, point_clouds);
  }

  /// Calls `body(first row, lanes)` in all lanes of a warp, in order, for each run of 32 points of
  /// which the box holds those of `lanes`.
  template <class Body>
  __device__ void for_points_in(std::int64_t box, const Body& body) const {
    const Range rows = points_of(box);
    for (auto first = rows.begin; first < rows.end; first += kLoadsAtOnce * kWarpSize) {
      unsigned own = 0;
#pragma unroll
      for (int i = 0; i < kLoadsAtOnce; ++i) {
        const std::int64_t row = first + i * kWarpSize + lane();
        own |= unsigned{row < rows.end && holds(box, point(row))} << i;
      }
      if (!any_lane(own != 0)) continue;
      for (int i = 0; i < kLoadsAtOnce; ++i)
        body(first + i * kWarpSize, __ballot_sync(kAllLanes, (own >> i & 1U) != 0));
    }
  }
};

/// Owns what a Scene points to.
class DeviceScene {
 public:
  DeviceScene(const Gpu& gpu, const BoxesAndPoints& given)
      : clouds_(gpu, given.box_clouds, given.point_clouds),
        boxes_(gpu, given.boxes),
        scene_{boxes_.arrays(),         Floats<double>(given.points),
               given.points.extent(-1), given.boxes.format.is_flat,
               clouds_.x.rows(),        clouds_.y.rows()} {}

  static std::int64_t bytes(const BoxesAndPoints& given) {
    return SolvedBoxes::bytes(given.boxes) + table_bytes(given.box_clouds) +
           table_bytes(given.point_clouds);
  }
  [[nodiscard]] const Scene& operator*() const { return scene_; }

 private:
  DeviceCloudPair clouds_;
  SolvedBoxes boxes_;
  Scene scene_;
};

}  // namespace pointkit::cuda
