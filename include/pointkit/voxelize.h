#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "pointkit/allocate.h"
#include "pointkit/coalesce.h"
#include "pointkit/context.h"
#include "pointkit/view.h"

// Points are (N, F) or (B, N, F) floats that start with x, y and z. `counts` is as in CloudCounts.
// A cell is floor((p - min) / size) in the points' precision, float32 at least. `coords` are int32
// or int64: (V, 3) for one cloud, and (V, 4), with the cloud's number first, for a batch.
namespace pointkit {

using VoxelSize = std::array<double, 3>;

/// Three minima, then three maxima. Cells run from 0 up to round((max - min) / size).
using Bounds = std::array<double, 6>;

struct VoxelizeOutputs {
  View coords;      ///< ascending
  View features;    ///< (V, ...), the dtype of the features given
  View inverse;     ///< (N,) or (B, N), int32 or int64: each point's voxel, or -1
  View num_points;  ///< (V,) int32 or int64
  std::optional<View> winners = std::nullopt;  ///< as in CoalesceOutputs
};

struct VoxelizeOptions {
  /// Without bounds, min is 0 and every finite point is kept.
  std::optional<Bounds> bounds = std::nullopt;
  /// (N, ...) or (B, N, ...), as the values of `coalesce`; by default the points.
  std::optional<ConstView> features = std::nullopt;
  Reduce reduce = Reduce::mean;
  std::optional<ConstView> counts = std::nullopt;
};

/// Merges the features of the points in each occupied cell. @return V, at most the points
std::int64_t voxelize(const ConstView& points, const VoxelSize& voxel_size,
                      const Allocate<VoxelizeOutputs>& out, const VoxelizeOptions& options = {},
                      const Context& context = {});
std::int64_t voxelize(const ConstView& points, const VoxelSize& voxel_size,
                      const VoxelizeOutputs& out, const VoxelizeOptions& options = {},
                      const Context& context = {});

/// Each point's cell, or three times -1 outside the bounds.
///
/// @param cells (N, 3) or (B, N, 3), int32 or int64: x y z, or with `zyx` the other way round
void voxel_cells(const ConstView& points, const VoxelSize& voxel_size, const Bounds& bounds,
                 const View& cells, bool zyx = false, const Context& context = {});

struct HardVoxelizeOutputs {
  View voxels;  ///< (V, max_points, F), the dtype of the points, filled up with zeros
  View coords;
  View num_points;  ///< (V,) int32 or int64, at most max_points
};

struct HardVoxelizeOptions {
  Bounds bounds;
  std::int64_t max_points;
  std::int64_t max_voxels;  ///< for each cloud
  std::optional<ConstView> counts = std::nullopt;
};

/// Keeps voxels in the order of their first point, and the first points of each.
/// @return V, at most the points and at most `max_voxels` for each cloud
std::int64_t hard_voxelize(const ConstView& points, const VoxelSize& voxel_size,
                           const Allocate<HardVoxelizeOutputs>& out,
                           const HardVoxelizeOptions& options, const Context& context = {});
std::int64_t hard_voxelize(const ConstView& points, const VoxelSize& voxel_size,
                           const HardVoxelizeOutputs& out, const HardVoxelizeOptions& options,
                           const Context& context = {});

}  // namespace pointkit
