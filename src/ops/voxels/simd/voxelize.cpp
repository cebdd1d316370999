#include "ops/voxels/simd/voxelize.h"

#include <array>

#include "core/dispatch.h"
#include "engines/sort/simd/key_block.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/transpose.h"

namespace pointkit::cpu::simd {
namespace {

template <class T>
using Xyz = std::array<Vector<T>, 3>;

/// The points at `row(first)` and after. Lanes from `count` on repeat the last.
template <class T, class Row>
POINTKIT_INLINE Xyz<T> load_xyz(const Row& row, std::int64_t first, std::int64_t count) {
  const auto lane_row = [&](int lane) { return row(smaller(first + lane, count - 1)); };
  const auto as_numbers = [](auto bytes) { return xsimd::bitwise_cast<T>(bytes); };
  if constexpr (sizeof(T) == 8) {
    const auto xy = load_tile<T>(lane_row, 0);
    return {as_numbers(xy[0]), as_numbers(xy[1]), as_numbers(load_tile<T>(lane_row, 1)[1])};
  } else {
    const auto tile = load_tile<T>(lane_row, 0);
    return {as_numbers(tile[0]), as_numbers(tile[1]), as_numbers(tile[2])};
  }
}

/// Rows that may be read 16 bytes at a time: the last of three floats is read from a copy.
template <class T>
class PaddedRows {
 public:
  explicit PaddedRows(PointRows rows)
      : points_(rows.points.as<T>()), width_(rows.width), last_(rows.count - 1) {
    for (int axis = 0; axis < 3; ++axis) copy_[axis] = points_[last_ * width_ + axis];
  }

  /// Calls `body(i, xyz)` for each vector of the rows of a block.
  template <class Body>
  POINTKIT_INLINE void for_each_vector(Range block, const Body& body) const {
    const T* first = points_ + block.begin * width_;
    const std::int64_t width = width_;
    const std::int64_t plain = smaller(block.end, last_) - block.begin;
    std::int64_t i = 0;
    for (; i + kLanes<T> <= plain; i += kLanes<T>) {
      const T* lanes = first + i * width;
      prefetch(lanes, kStreamAheadBytes, 4 * kVectorBytes);
      body(i, load_xyz<T>([&](std::int64_t lane) { return lanes + lane * width; }, 0, kLanes<T>));
    }
    for (; i < block.size(); i += kLanes<T>) {
      body(i, load_xyz<T>([&](std::int64_t row) { return (*this)(block.begin + row); }, i,
                          block.size()));
    }
  }

  POINTKIT_INLINE const T* operator()(std::int64_t row) const {
    return row == last_ ? copy_.data() : points_ + row * width_;
  }

 private:
  const T* points_;
  std::int64_t width_;
  std::int64_t last_;
  std::array<T, 4> copy_ = {};
};

/// The cells of a block of points. One outside the grid has zeros, and is not kept.
template <class T>
struct Cells {
  alignas(kVectorBytes) std::array<std::array<T, kKeyBlock>, 3> axes;
  alignas(kVectorBytes) std::array<T, kKeyBlock> kept;

  POINTKIT_INLINE void set(std::int64_t i, Xyz<T> xyz, const Grid<T>& grid) {
    typename Vector<T>::batch_bool_type inside(true);
    for (int axis = 0; axis < 3; ++axis) {
      xyz[axis] = xsimd::floor((xyz[axis] - grid[axis].origin) / grid[axis].size);
      inside = inside & (xyz[axis] >= grid[axis].first) & (xyz[axis] < grid[axis].end);
    }
    for (int axis = 0; axis < 3; ++axis) keep(inside, xyz[axis]).store_aligned(&axes[axis][i]);
    keep(inside, Vector<T>(T{1})).store_aligned(&kept[i]);
  }
};

// Only AVX-512 converts vectors to 64-bit integers, so cells go through int32 where they fit.
template <class Body>
POINTKIT_INLINE void visit_cell_types(DType dtype, const Grid<double>& grid, const Body& body) {
  bool narrow = true;
  for (const auto& axis : grid) narrow &= axis.first >= -0x1p31 && axis.end <= 0x1p31;
  visit_real(dtype, [&]<class T> {
    visit_index(narrow ? DType::int32 : DType::int64,
                [&]<class Cell> { body.template operator()<T, Cell>(); });
  });
}

}  // namespace

template <>
void include_finite<kIsa>(PointRows points, Range rows, Extent& extent) {
  visit_real(points.points.dtype, [&]<class T> {
    const Vector<T> infinity(kInfinity<T>);
    Xyz<T> low = {infinity, infinity, infinity};
    Xyz<T> high = {-infinity, -infinity, -infinity};
    PaddedRows<T>(points).for_each_vector(rows, [&](std::int64_t /*first*/, const Xyz<T>& xyz) {
      const auto finite = xyz[0] * T{0} + xyz[1] * T{0} + xyz[2] * T{0} == T{0};
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = xsimd::select(finite, xsimd::min(low[axis], xyz[axis]), low[axis]);
        high[axis] = xsimd::select(finite, xsimd::max(high[axis], xyz[axis]), high[axis]);
      }
    });
    for (int axis = 0; axis < 3; ++axis) {
      extent[axis].include({-greatest_lane(-low[axis]), greatest_lane(high[axis])});
    }
  });
}

template <>
void pack_cells<kIsa>(PointRows points, const Grid<double>& wide_grid, std::int64_t cloud,
                      const Packing& packing) {
  visit_cell_types(points.points.dtype, wide_grid, [&]<class T, class Cell> {
    const Grid<T> grid = in_precision<T>(wide_grid);
    const PaddedRows<T> rows(points);
    Cells<T> cells;
    for (auto first = packing.entries.begin; first < packing.entries.end; first += kKeyBlock) {
      const Range block = {first, smaller(first + kKeyBlock, packing.entries.end)};
      rows.for_each_vector(block,
                           [&](std::int64_t i, const Xyz<T>& xyz) { cells.set(i, xyz, grid); });
      const auto column = [&](std::int64_t number) {
        // The cloud's number is an offset from `kept`, which is 1 wherever it matters.
        const T* values = number > 0 ? cells.axes[number - 1].data() : cells.kept.data();
        const std::int64_t offset = number > 0 ? 0 : cloud - 1;
        return [=](std::int64_t i) { return ordinal(static_cast<Cell>(values[i]) + offset, 0); };
      };
      pack_block(packing, block, column,
                 [&](std::int64_t i) { return static_cast<std::int32_t>(cells.kept[i]); });
    }
  });
}

template <>
void write_cells<kIsa>(PointRows points, const Grid<double>& wide_grid,
                       const std::uint32_t* entries, std::int64_t count, Target coords,
                       std::int64_t coords_width) {
  visit_real(points.points.dtype, [&]<class T> {
    const Grid<T> grid = in_precision<T>(wide_grid);
    const PaddedRows<T> rows(points);
    Cells<T> cells;
    for (std::int64_t first = 0; first < count; first += kKeyBlock) {
      const std::int64_t size = smaller(kKeyBlock, count - first);
      const auto row = [&](std::int64_t i) { return rows(entries[first + i]); };
      for (std::int64_t i = 0; i < size; i += kLanes<T>)
        cells.set(i, load_xyz<T>(row, i, size), grid);
      visit_index(coords.dtype, [&]<class Index> {
        Index* to = coords.as<Index>() + first * coords_width;
        for (std::int64_t i = 0; i < size; ++i, to += coords_width) {
          for (int axis = 0; axis < 3; ++axis) to[axis] = static_cast<Index>(cells.axes[axis][i]);
        }
      });
    }
  });
}

template <>
void write_own_cells<kIsa>(PointRows points, const Grid<double>& wide_grid, Range rows, bool zyx,
                           Target out) {
  visit_real(points.points.dtype, [&]<class T> {
    const Grid<T> grid = in_precision<T>(wide_grid);
    const PaddedRows<T> padded(points);
    Cells<T> cells;
    for (auto first = rows.begin; first < rows.end; first += kKeyBlock) {
      const Range block = {first, smaller(first + kKeyBlock, rows.end)};
      padded.for_each_vector(block,
                             [&](std::int64_t i, const Xyz<T>& xyz) { cells.set(i, xyz, grid); });
      visit_index(out.dtype, [&]<class Index> {
        Index* to = out.as<Index>() + 3 * first;
        const T* leading = cells.axes[zyx ? 2 : 0].data();
        const T* trailing = cells.axes[zyx ? 0 : 2].data();
        const std::int64_t size = block.size();
#pragma omp simd
        for (std::int64_t i = 0; i < size; ++i) {
          const T dropped = cells.kept[i] - 1;
          to[3 * i] = static_cast<Index>(leading[i] + dropped);
          to[3 * i + 1] = static_cast<Index>(cells.axes[1][i] + dropped);
          to[3 * i + 2] = static_cast<Index>(trailing[i] + dropped);
        }
      });
    }
  });
}

}  // namespace pointkit::cpu::simd
