#include "core/dispatch.h"
#include "engines/sort/cuda/keys.cuh"
#include "engines/sort/cuda/runs.cuh"
#include "ops/voxels/backend.h"
#include "runtime/cuda/points.cuh"

namespace pointkit::cuda {
namespace {

template <class T>
struct FiniteCoordinates {
  Points<T> points;

  __device__ Span<double> operator()(std::int64_t row, std::int64_t axis) const {
    bool counts = row < points.clouds[points.clouds.cloud_at(row)].end;
    for (int other = 0; other < 3; ++other) counts = counts && is_finite_number(points(row, other));
    return counts ? Span<double>{points(row, axis), points(row, axis)} : Span<double>{};
  }
};

template <class T>
struct CellKeys {
  Points<T> points;
  Grid<T> grid;

  /// Column 0 is the cloud, and the others are the cell. The point must be in the grid.
  [[nodiscard]] __device__ std::int64_t coordinate(std::int64_t row, std::int64_t column) const {
    if (column == 0) return points.clouds.cloud_at(row);
    return static_cast<std::int64_t>(grid[column - 1].cell(points(row, column - 1)));
  }

  [[nodiscard]] __device__ bool is_kept(std::int64_t row) const {
    bool kept = row < points.clouds[points.clouds.cloud_at(row)].end;
    for (int axis = 0; axis < 3; ++axis)
      kept = kept && grid[axis].holds(grid[axis].cell(points(row, axis)));
    return kept;
  }

  __device__ std::uint64_t operator()(const KeyWord& word, std::int64_t row) const {
    if (!is_kept(row)) return UINT64_MAX;
    std::uint64_t key = 0;
    for (int i = 0; i < word.field_count; ++i) {
      key |= word.fields[i].place(ordinal(coordinate(row, word.fields[i].column), 0));
    }
    return key;
  }
};

template <class Body>
void visit_cells(const Voxelization& job, const CloudRows& clouds, const Body& body) {
  visit_real(widened(job.points.dtype()), [&]<class T> {
    body(CellKeys<T>{Points<T>(job.points, clouds), in_precision<T>(job.grid)});
  });
}

Runs runs_of_cells(const Gpu& gpu, const Voxelization& job, const CloudRows& clouds) {
  return {gpu, clouds.row_count, job.survey, [&](const Packing& packing) {
            visit_cells(job, clouds, [&](const auto& cells) { pack_keys(gpu, packing, cells); });
          }};
}

/// `order` has each voxel's run, unless the two are numbered alike.
template <class T>
void write_coords(const Gpu& gpu, const CellKeys<T>& cells, const SortedEntries::Arrays& sorted,
                  const std::uint32_t* order, const View& coords) {
  const Integers to(coords);
  const Divisor width(coords.extent(1));
  for_each<Registers::many>(gpu, coords.size(), [=] __device__(std::int64_t i) {
    std::int64_t voxel = i;
    const std::int64_t column = width.peel(voxel) + 4 - width.value();
    to.set(i,
           cells.coordinate(sorted.first_entry(order != nullptr ? order[voxel] : voxel), column));
  });
}

template <class T>
void write_own_cells(const Gpu& gpu, const CellKeys<T>& keys, bool zyx, const View& cells) {
  const Integers to(cells);
  for_each(gpu, cells.size() / 3, [=] __device__(std::int64_t row) {
    const bool is_kept = keys.is_kept(row);
    for (int axis = 0; axis < 3; ++axis)
      to.set(3 * row + (zyx ? 2 - axis : axis), is_kept ? keys.coordinate(row, 1 + axis) : -1);
  });
}

/// Lists the first `max_voxels` runs of each cloud by their first entry, and waits for how many.
std::int64_t order_by_first_point(const Gpu& gpu, const Runs& runs, const CloudRows& clouds,
                                  std::int64_t max_voxels, std::uint32_t* order) {
  if (clouds.row_count == 0) return 0;
  const SortedEntries::Arrays sorted = runs.arrays();
  const std::uint32_t* run_count = runs.count_on_gpu();
  const Buffer<std::uint32_t> firsts(gpu, clouds.row_count + 1);
  std::uint32_t* before = firsts.data();  // the voxels that start before each point
  for_each(gpu, clouds.row_count, [=] __device__(std::int64_t i) {
    const std::int64_t run = sorted.row_at(i);
    before[sorted.entries[i] + 1] = run < *run_count && sorted.starts[run] == i ? 1 : 0;
    if (i == 0) before[0] = 0;
  });
  accumulate(gpu, before, clouds.row_count + 1);

  const Buffer<std::int64_t> kept(gpu, clouds.count);
  std::int64_t* ends = kept.data();
  for_each(gpu, clouds.count, [=] __device__(std::int64_t cloud) {
    ends[cloud] = before[clouds[cloud].end] - before[clouds[cloud].begin];
  });
  sum_clamped(gpu, view(ends, {clouds.count}, gpu.device()), max_voxels, ends);
  for_each(gpu, clouds.row_count, [=] __device__(std::int64_t run) {
    if (run >= *run_count) return;
    const std::int64_t entry = sorted.first_entry(run);
    const std::int64_t cloud = clouds.cloud_at(entry);
    const std::int64_t rank = before[entry] - before[clouds[cloud].begin];
    if (rank < max_voxels)
      order[(cloud > 0 ? ends[cloud - 1] : 0) + rank] = static_cast<std::uint32_t>(run);
  });
  return kept.read(clouds.count - 1);
}

void fill_voxels(const Gpu& gpu, const SortedEntries::Arrays& sorted, const std::uint32_t* order,
                 const ConstView& points, const HardVoxelizeOutputs& out) {
  const AnyElements from(points);
  const AnyElements to(out.voxels);
  const Divisor width(points.extent(-1));
  const std::int64_t max_points = out.voxels.extent(1);
  const Divisor slots(max_points);
  for_each(gpu, out.voxels.size(), [=] __device__(std::int64_t i) {
    std::int64_t voxel = i;
    const std::int64_t column = width.peel(voxel);
    const std::int64_t slot = slots.peel(voxel);
    const Range members = sorted.positions_of(order[voxel]);
    to.set(i, slot < members.size()
                  ? from[sorted.entries[members.begin + slot] * width.value() + column]
                  : 0);
  });
  const Integers num_points(out.num_points);
  for_each(gpu, out.num_points.size(), [=] __device__(std::int64_t voxel) {
    num_points.set(voxel, smaller(sorted.positions_of(order[voxel]).size(), max_points));
  });
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
Extent finite_extent<Device::cuda>(const ConstView& points, const Clouds& clouds,
                                   const Context& context) {
  const Gpu gpu(points.device(), context, table_bytes(clouds));
  const DeviceClouds rows(gpu, clouds);
  const auto spans = visit_real(widened(points.dtype()), [&]<class T> {
    return column_spans<double>(gpu, clouds.row_count, 3,
                                FiniteCoordinates<T>{{points, rows.rows()}});
  });
  return {spans[0], spans[1], spans[2]};
}

template <>
std::int64_t sort_cells<Device::cuda>(
    const Voxelization& job, std::int64_t width, const Context& context,
    const std::function<void(const SortedRuns&, const WriteCoords&)>& use) {
  const Gpu gpu(job.points.device(), context,
                table_bytes(job.clouds) + runs_bytes(job.clouds.row_count, width));
  const DeviceClouds clouds(gpu, job.clouds);
  Runs runs = runs_of_cells(gpu, job, clouds.rows());
  runs.wait_for_count();
  use(runs, [&](const View& coords) {
    visit_cells(job, clouds.rows(), [&](const auto& cells) {
      write_coords(gpu, cells, runs.arrays(), nullptr, coords);
    });
  });
  return runs.count();
}

template <>
void voxel_cells<Device::cuda>(const Voxelization& job, const View& cells, bool zyx,
                               const Context& context) {
  const Gpu gpu(cells.device(), context);
  const DeviceClouds clouds(gpu, job.clouds);
  visit_cells(job, clouds.rows(),
              [&](const auto& keys) { write_own_cells(gpu, keys, zyx, cells); });
}

template <>
std::int64_t hard_voxelize<Device::cuda>(const Voxelization& job, std::int64_t max_voxels,
                                         const Allocate<HardVoxelizeOutputs>& allocate,
                                         const Context& context) {
  const Gpu gpu(job.points.device(), context,
                2 * table_bytes(job.clouds) + runs_bytes(job.clouds.row_count, 0));
  const DeviceClouds clouds(gpu, job.clouds);
  const Runs runs = runs_of_cells(gpu, job, clouds.rows());
  const Buffer<std::uint32_t> order(gpu, job.clouds.row_count);
  const std::int64_t count =
      order_by_first_point(gpu, runs, clouds.rows(), max_voxels, order.data());
  const HardVoxelizeOutputs out = allocate(count);
  visit_cells(job, clouds.rows(), [&](const auto& cells) {
    write_coords(gpu, cells, runs.arrays(), order.data(), out.coords);
  });
  fill_voxels(gpu, runs.arrays(), order.data(), job.points, out);
  return count;
}

}  // namespace pointkit::backend
