#pragma once

#include <cstdint>

#include "core/elements.h"
#include "engines/sort/simd/keys.h"
#include "ops/voxels/grid.h"

namespace pointkit::cpu::simd {

/// Rows of `width` float32 or float64 numbers, which start with x, y and z.
struct PointRows {
  Source points;
  std::int64_t count;
  std::int64_t width;
};

template <Isa>
void include_finite(PointRows points, Range rows, Extent& extent);

/// For entries of one cloud.
template <Isa>
void pack_cells(PointRows points, const Grid<double>& grid, std::int64_t cloud,
                const Packing& packing);

/// Writes the cell of each of `count` points to the start of a row of `coords`.
template <Isa>
void write_cells(PointRows points, const Grid<double>& grid, const std::uint32_t* entries,
                 std::int64_t count, Target coords, std::int64_t coords_width);

/// Writes three columns of `out` for each of `rows`: its cell, or -1.
template <Isa>
void write_own_cells(PointRows points, const Grid<double>& grid, Range rows, bool zyx, Target out);

}  // namespace pointkit::cpu::simd
