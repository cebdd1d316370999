#pragma once

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

struct VoxelWindow {
  Shape reach;    ///< the cells to either side, along each of the grid's three axes
  double radius;  ///< a hit's distance is at most this
};

/// For each query, the first k points within a radius among those in a window of cells around its
/// own. The window is scanned in the grid's order.
///
/// @param query, points (M, D) and (N, D) floats
/// @param cells         (M, 4) int32 or int64: each query's place in `grid`, which may be outside
/// @param grid          (B, X, Y, Z) int32 or int64: the row of `points` in each cell, or -1
/// @param idx           (M, k) int32 or int64: rows of `points`, then -1
void voxel_query(const ConstView& query, const ConstView& points, const ConstView& cells,
                 const ConstView& grid, const View& idx, const VoxelWindow& window,
                 const Context& context = {});

}  // namespace pointkit
