#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/clouds.h"
#include "engines/sort/keys.h"

namespace pointkit {

/// The cells from `first` up to `end` along one axis. Each number is exact in the points'
/// precision.
template <class T>
struct GridAxis {
  T origin;
  T size;
  T first;
  T end;

  [[nodiscard]] POINTKIT_PORTABLE T cell(T coordinate) const {
    return std::floor((coordinate - origin) / size);
  }
  [[nodiscard]] POINTKIT_PORTABLE bool holds(T cell) const { return cell >= first && cell < end; }
};

template <class T>
using Grid = std::array<GridAxis<T>, 3>;

template <class T>
POINTKIT_INLINE Grid<T> in_precision(const Grid<double>& grid) {
  Grid<T> result;
  for (int axis = 0; axis < 3; ++axis) {
    const auto& [origin, size, first, end] = grid[axis];
    result[axis] = {static_cast<T>(origin), static_cast<T>(size), static_cast<T>(first),
                    static_cast<T>(end)};
  }
  return result;
}

/// The extent of the finite points along x, y and z.
using Extent = std::array<Span<double>, 3>;

/// Checked points on their grid. A point's key has four columns: its cloud, and its cell.
struct Voxelization {
  const ConstView& points;
  Clouds clouds;
  Grid<double> grid;
  Survey survey;
};

}  // namespace pointkit
