#pragma once

#include <array>
#include <cstdint>

#include "core/range.h"

namespace pointkit {

/// The checked sizes of a voxel_query, and its search for one query.
struct WindowScan {
  /// A run of cells has at most as many as a mask has bits.
  static constexpr std::int64_t kRun = 32;

  std::array<std::int64_t, 4> extents;
  std::array<std::int64_t, 4> reach;  ///< 0 along the clouds
  std::int64_t point_count;
  std::int64_t dims;
  std::int64_t k;
  double limit;  ///< the squared radius, exact in the distances' dtype

  [[nodiscard]] POINTKIT_PORTABLE Range along(int axis, std::int64_t cell) const {
    const std::int64_t near = larger(smaller(cell, extents[axis] + reach[axis]), -1 - reach[axis]);
    return {larger(near - reach[axis], 0), smaller(near + reach[axis] + 1, extents[axis])};
  }

  /// `arrays` has `query`, `points`, `cells` and `grid` to index, `set(slot, row)`,
  /// `occupied(first, count)`, with a bit for each cell that is not negative, and `lowest(bits)`.
  template <class T, class Arrays>
  POINTKIT_PORTABLE void search(const Arrays& arrays, std::int64_t query) const {
    std::array<Range, 4> window;
    for (int axis = 0; axis < 4; ++axis) window[axis] = along(axis, arrays.cells[4 * query + axis]);
    std::int64_t found = 0;
    for (auto x = window[1].begin; x < window[1].end && window[0].size() > 0; ++x) {
      for (auto y = window[2].begin; y < window[2].end && found < k; ++y) {
        const std::int64_t line =
            ((window[0].begin * extents[1] + x) * extents[2] + y) * extents[3];
        for (auto z = window[3].begin; z < window[3].end; z += kRun) {
          std::uint32_t cells = arrays.occupied(line + z, smaller(kRun, window[3].end - z));
          for (; cells != 0 && found < k; cells &= cells - 1) {
            const std::int64_t row = arrays.grid[line + z + arrays.lowest(cells)];
            if (row < point_count && is_near<T>(arrays, query, row))
              arrays.set(query * k + found++, row);
          }
        }
      }
    }
    for (; found < k; ++found) arrays.set(query * k + found, -1);
  }

  template <class T, class Arrays>
  [[nodiscard]] POINTKIT_PORTABLE bool is_near(const Arrays& arrays, std::int64_t query,
                                               std::int64_t row) const {
    T distance = 0;
    T poison = 0;
    for (std::int64_t axis = 0; axis < dims; ++axis) {
      const T from = arrays.query[query * dims + axis];
      const T to = arrays.points[row * dims + axis];
      distance += (from - to) * (from - to);
      poison += from * 0 + to * 0;  // not even an infinite radius reaches an infinite point
    }
    return distance + poison <= static_cast<T>(limit);
  }
};

}  // namespace pointkit
