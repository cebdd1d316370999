#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/dispatch.h"
#include "engines/sort/cpu/runs.h"
#include "ops/voxels/backend.h"
#include "ops/voxels/simd/voxelize.h"
#include "runtime/cpu/converted.h"
#include "runtime/cpu/parallel.h"

namespace pointkit::cpu {
namespace {

constexpr std::int64_t kPointGrain = 8192;
constexpr std::int64_t kVoxelGrain = 1024;

/// Points in the precision of their grid, and the clouds that they are in.
class GridPoints {
 public:
  GridPoints(const ConstView& points, const Clouds& clouds, const Context& context)
      : clouds_(clouds.rows),
        converted_(points, widened(points.dtype()), context),
        rows_{converted_.elements(), clouds.row_count, points.extent(-1)} {}

  [[nodiscard]] simd::PointRows rows() const { return rows_; }

  /// The cloud that holds a row, or else the first after it.
  [[nodiscard]] std::int64_t cloud_at(std::int64_t row) const {
    return std::ranges::upper_bound(clouds_, row, {}, &Range::end) - clouds_.begin();
  }

  /// Calls `body(cloud, rows)` for each cloud's part of `rows`, and with -1 for padding.
  template <class Body>
  void for_each_piece(Range rows, const Body& body) const {
    const auto take = [&](std::int64_t cloud, std::int64_t end) {
      const Range piece = {rows.begin, smaller(end, rows.end)};
      if (piece.size() <= 0) return;
      body(cloud, piece);
      rows.begin = piece.end;
    };
    for (auto cloud = cloud_at(rows.begin); cloud < std::ssize(clouds_) && rows.size() > 0;
         ++cloud) {
      take(-1, clouds_[cloud].begin);
      take(cloud, clouds_[cloud].end);
    }
    take(-1, rows.end);
  }

  [[nodiscard]] Runs::Pack keys(const Grid<double>& grid) const {
    const auto kernel = for_active_isa([]<Isa isa> { return &simd::pack_cells<isa>; });
    return [this, &grid, kernel](const simd::Packing& packing) {
      for_each_piece(packing.entries, [&](std::int64_t cloud, Range piece) {
        if (cloud >= 0)
          return kernel(rows_, grid, cloud, {packing.word, packing.shift, piece, packing.items});
        const std::uint64_t dropped = packing.word.all_ones() << packing.shift;
        for (auto i = piece.begin; i < piece.end; ++i) packing.items[i] = dropped | i;
      });
    };
  }

  /// `entry_of(voxel)` is one of its points. Voxels must be in the order of their clouds.
  template <class EntryOf>
  void write_coords(const Grid<double>& grid, const EntryOf& entry_of, const View& coords,
                    const Context& context) const {
    const auto kernel = for_active_isa([]<Isa isa> { return &simd::write_cells<isa>; });
    const std::int64_t width = coords.extent(1);
    parallel_for(
        coords.extent(0), kVoxelGrain, thread_count(context), [&](Range voxels, int /*worker*/) {
          std::array<std::uint32_t, kVoxelGrain> entries;
          std::int64_t cloud = cloud_at(entry_of(voxels.begin));
          for (std::int64_t first = voxels.begin; first < voxels.end; first += kVoxelGrain) {
            const std::int64_t count = smaller(kVoxelGrain, voxels.end - first);
            for (std::int64_t i = 0; i < count; ++i) entries[i] = entry_of(first + i);
            const Target rows = target(coords) + first * width;
            kernel(rows_, grid, entries.data(), count, rows + (width - 3), width);
            visit_index(coords.dtype(), [&]<class Index> {
              for (std::int64_t i = 0; width == 4 && i < count; ++i) {
                while (entries[i] >= clouds_[cloud].end) ++cloud;
                rows.as<Index>()[i * width] = static_cast<Index>(cloud);
              }
            });
          }
        });
  }

 private:
  const std::vector<Range>& clouds_;
  Converted converted_;
  simd::PointRows rows_;
};

/// Lists the first `max_voxels` runs of each cloud by their first entry, and returns how many.
std::int64_t order_by_first_point(const Runs& runs, const Clouds& clouds, std::int64_t max_voxels,
                                  std::uint32_t* order, const Context& context) {
  constexpr std::uint32_t kNoRun = UINT32_MAX;
  std::fill_n(order, clouds.row_count, kNoRun);
  parallel_for(runs.count(), 8 * kPointGrain, thread_count(context),
               [&](Range range, int /*worker*/) {
                 const simd::RunArrays sorted = runs.arrays();
                 for (auto run = range.begin; run < range.end; ++run)
                   order[sorted.first_entry(run)] = run;
               });
  std::int64_t count = 0;
  for (const auto [begin, end] : clouds.rows) {
    const std::int64_t limit = count + smaller(max_voxels, end - begin);
    for (std::int64_t row = begin; row < end && count < limit; ++row) {
      const std::uint32_t run = order[row];
      order[count] = run;
      count += run != kNoRun ? 1 : 0;
    }
  }
  return count;
}

template <int RowBytes>
void fill_voxels(const simd::RunArrays sorted, const std::uint32_t* order, Range voxels,
                 const ConstView& points, const HardVoxelizeOutputs& out) {
  const std::int64_t row_bytes =
      RowBytes > 0 ? RowBytes : points.extent(-1) * size_of(points.dtype());
  const std::int64_t max_points = out.voxels.extent(1);
  const std::int64_t voxel_bytes = max_points * row_bytes;
  const auto* from = points.data<std::byte>();
  // One long fill, still in the cache when the points arrive, is quicker than one for each voxel.
  const std::int64_t at_once = ceil_div(16384, larger(voxel_bytes, 1));
  for (std::int64_t first = voxels.begin; first < voxels.end; first += at_once) {
    const std::int64_t end = smaller(first + at_once, voxels.end);
    std::byte* to = out.voxels.mutable_data<std::byte>() + first * voxel_bytes;
    std::fill_n(to, (end - first) * voxel_bytes, std::byte{0});
    for (std::int64_t voxel = first; voxel < end; ++voxel, to += voxel_bytes) {
      const std::int64_t start = sorted.starts[order[voxel]];
      const std::int64_t size = smaller(sorted.size(order[voxel]), max_points);
      for (std::int64_t i = 0; i < size; ++i) {
        std::memcpy(to + i * row_bytes, from + sorted.entry_at(start + i) * row_bytes, row_bytes);
      }
      visit_index(out.num_points.dtype(), [&]<class Index> {
        out.num_points.mutable_data<Index>()[voxel] = static_cast<Index>(size);
      });
    }
  }
}

}  // namespace

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
Extent finite_extent<Device::cpu>(const ConstView& points, const Clouds& clouds,
                                  const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::include_finite<isa>; });
  const GridPoints all(points, clouds, context);
  std::vector<Extent> extents(worker_count(clouds.row_count, kPointGrain, thread_count(context)));
  for_each_part(clouds.row_count, static_cast<int>(extents.size()), [&](int part, Range rows) {
    all.for_each_piece(rows, [&](std::int64_t cloud, Range piece) {
      if (cloud >= 0) kernel(all.rows(), piece, extents[part]);
    });
  });
  Extent whole;
  for (const Extent& extent : extents) {
    for (int axis = 0; axis < 3; ++axis) whole[axis].include(extent[axis]);
  }
  return whole;
}

template <>
std::int64_t sort_cells<Device::cpu>(
    const Voxelization& job, std::int64_t /*width*/, const Context& context,
    const std::function<void(const SortedRuns&, const WriteCoords&)>& use) {
  const GridPoints points(job.points, job.clouds, context);
  const Runs runs(job.clouds.row_count, job.survey, points.keys(job.grid), context);
  const auto entry_of = [sorted = runs.arrays()](std::int64_t run) {
    return sorted.first_entry(run);
  };
  use(runs, [&](const View& coords) { points.write_coords(job.grid, entry_of, coords, context); });
  return runs.count();
}

template <>
void voxel_cells<Device::cpu>(const Voxelization& job, const View& cells, bool zyx,
                              const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::write_own_cells<isa>; });
  const GridPoints points(job.points, job.clouds, context);
  parallel_for(job.clouds.row_count, kPointGrain, thread_count(context),
               [&](Range rows, int /*worker*/) {
                 kernel(points.rows(), job.grid, rows, zyx, target(cells));
               });
}

template <>
std::int64_t hard_voxelize<Device::cpu>(const Voxelization& job, std::int64_t max_voxels,
                                        const Allocate<HardVoxelizeOutputs>& allocate,
                                        const Context& context) {
  const GridPoints points(job.points, job.clouds, context);
  const Runs runs(job.clouds.row_count, job.survey, points.keys(job.grid), context);
  const Scratch<std::uint32_t> order(context, job.clouds.row_count);
  const std::int64_t count =
      order_by_first_point(runs, job.clouds, max_voxels, order.data(), context);
  const HardVoxelizeOutputs out = allocate(count);
  const simd::RunArrays sorted = runs.arrays();
  const auto entry_of = [&](std::int64_t voxel) { return sorted.first_entry(order.data()[voxel]); };
  points.write_coords(job.grid, entry_of, out.coords, context);
  const bool is_usual = job.points.extent(-1) * size_of(job.points.dtype()) == 16;
  parallel_for(count, kVoxelGrain / 4, thread_count(context), [&](Range voxels, int /*worker*/) {
    (is_usual ? fill_voxels<16> : fill_voxels<0>)(sorted, order.data(), voxels, job.points, out);
  });
  return count;
}

}  // namespace pointkit::backend
