#include "pointkit/voxelize.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "checks/clouds.h"
#include "core/reduce.h"
#include "ops/voxels/backend.h"
#include "ops/voxels/merging.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

constexpr std::string_view kAxisNames = "xyz";

void check_cells_fit(const ops::Check& check, const Grid<double>& grid, DType dtype) {
  const double limit = dtype == DType::int32 ? 0x1p31 : 0x1p63;
  for (int axis = 0; axis < 3; ++axis) {
    const auto& [origin, size, first, end] = grid[axis];
    if (first >= -limit && end <= limit) continue;
    check.fail("cell numbers along ", kAxisNames[axis], " reach ", first < -limit ? first : end,
               ", which does not fit ", name_of(dtype), "; use ",
               dtype == DType::int32 ? "int64, " : "", "larger voxels or closer bounds");
  }
}

Extent finite_extent(const ConstView& points, const Clouds& clouds, const Context& context) {
  if (clouds.row_count == 0) return {};
  return on_device_of(points,
                      [&]<Device D> { return backend::finite_extent<D>(points, clouds, context); });
}

template <class T>
GridAxis<double> checked_axis(const ops::Check& check, int axis, double given_size,
                              const std::optional<Bounds>& bounds, Span<double> points) {
  const auto size = static_cast<T>(given_size);
  if (!(size > 0) || !std::isfinite(size)) {
    check.fail("`voxel_size` must be positive and finite in ", name_of(dtype_of<T>()), ", but is ",
               given_size, " along ", kAxisNames[axis]);
  }
  if (bounds) {
    const auto low = static_cast<T>((*bounds)[axis]);
    const auto high = static_cast<T>((*bounds)[axis + 3]);
    if (!(low < high) || !std::isfinite(low) || !std::isfinite(high)) {
      check.fail("`bounds` must be three minima and then three greater maxima, finite in ",
                 name_of(dtype_of<T>()), ", but go from ", (*bounds)[axis], " to ",
                 (*bounds)[axis + 3], " along ", kAxisNames[axis]);
    }
    const T cells = std::round((high - low) / size);
    if (cells == 0) {
      check.fail("the `bounds` span ", high - low, " along ", kAxisNames[axis],
                 ", which rounds to no voxel of size ", given_size);
    }
    return {low, size, 0, cells};
  }
  if (points.is_empty()) return {0, size, 0, 0};
  const GridAxis<T> open = {0, size, 0, 0};
  const T last = open.cell(static_cast<T>(points.high));
  return {0, size, open.cell(static_cast<T>(points.low)),
          std::max(last + 1, std::nextafter(last, std::numeric_limits<T>::infinity()))};
}

Voxelization checked_voxelization(const ops::Check& check, const ConstView& points,
                                  const VoxelSize& size, const std::optional<Bounds>& bounds,
                                  const std::optional<ConstView>& counts, const Context& context) {
  check.floats("points", points);
  if (points.rank() < 2 || points.rank() > 3 || points.extent(-1) < 3) {
    check.fail("`points` must have shape (N, F) or (B, N, F), with x, y and z first, but has ",
               to_string(points.shape()));
  }
  ops::check_entry_count(check, "points", points.size() / points.extent(-1));
  Voxelization job = {points, checked_clouds(check, {"points", points, "counts", counts}), {}, {}};
  const Extent extent = bounds ? Extent{} : finite_extent(points, job.clouds, context);
  visit_real(widened(points.dtype()), [&]<class T> {
    for (int axis = 0; axis < 3; ++axis) {
      job.grid[axis] = checked_axis<T>(check, axis, size[axis], bounds, extent[axis]);
    }
  });
  check_cells_fit(check, job.grid, DType::int64);

  const auto ordinal_of = [](__int128_t number) {
    return ordinal(static_cast<std::int64_t>(number), 0);
  };
  job.survey = {.columns = {{ordinal_of(0), ordinal_of(job.clouds.count)}}, .drops = true};
  for (const auto& axis : job.grid) {
    job.survey.columns.push_back({ordinal_of(static_cast<__int128_t>(axis.first)),
                                  ordinal_of(static_cast<__int128_t>(axis.end) - 1)});
  }
  return job;
}

View coords_room(const ops::Check& check, const View& coords, std::int64_t rows,
                 const Voxelization& job) {
  const bool is_batch = job.points.rank() == 3 || job.clouds.counts != nullptr;
  View used = check.index_room("coords", coords, {rows, is_batch ? 4 : 3});
  check_cells_fit(check, job.grid, used.dtype());
  return used;
}

}  // namespace

std::int64_t voxelize(const ConstView& points, const VoxelSize& voxel_size,
                      const Allocate<VoxelizeOutputs>& out, const VoxelizeOptions& options,
                      const Context& context) {
  const ops::Check check("voxelize", points, context);
  const Voxelization job =
      checked_voxelization(check, points, voxel_size, options.bounds, options.counts, context);
  const ConstView& features = options.features ? *options.features : points;
  ops::check_reducible(check, "features", features, options.reduce);
  const Extents layout = ops::per_point(points);
  if (std::ranges::mismatch(layout, features.shape()).in1 != layout.end()) {
    check.fail("`features` must have a shape that starts with ", to_string(layout),
               ", as `points` does, but has ", to_string(features.shape()));
  }
  const auto checked = [&](std::int64_t rows) -> VoxelizeOutputs {
    const VoxelizeOutputs given = out(rows);
    check.index_output("inverse", given.inverse, layout, rows);
    const Shape merged = ops::with_rows(rows, features, points.rank() - 1);
    return {coords_room(check, given.coords, rows, job),
            check.room("the new features", given.features, features.dtype(), merged), given.inverse,
            check.index_room("num_points", given.num_points, {rows}),
            ops::winners_room(check, given.winners, options.reduce, merged)};
  };
  const auto write = [&](const SortedRuns& runs, const backend::WriteCoords& write_coords) {
    const VoxelizeOutputs voxels = checked(runs.count());
    write_coords(voxels.coords);
    runs.merge({features, options.reduce, voxels.features, voxels.winners});
    runs.write_inverse(voxels.inverse);
    runs.write_sizes(voxels.num_points);
  };
  return on_device_of(points, [&]<Device D> {
    return backend::sort_cells<D>(job, features.size() / larger(job.clouds.row_count, 1), context,
                                  write);
  });
}

std::int64_t voxelize(const ConstView& points, const VoxelSize& voxel_size,
                      const VoxelizeOutputs& out, const VoxelizeOptions& options,
                      const Context& context) {
  return voxelize(points, voxel_size, ops::given(out), options, context);
}

void voxel_cells(const ConstView& points, const VoxelSize& voxel_size, const Bounds& bounds,
                 const View& cells, bool zyx, const Context& context) {
  const ops::Check check("voxel_cells", points, context);
  const Voxelization job =
      checked_voxelization(check, points, voxel_size, bounds, std::nullopt, context);
  check.integers("cells", cells);
  check.shape("cells", cells, ops::per_point(points, {3}));
  check_cells_fit(check, job.grid, cells.dtype());
  if (cells.size() == 0) return;
  on_device_of(points, [&]<Device D> { backend::voxel_cells<D>(job, cells, zyx, context); });
}

std::int64_t hard_voxelize(const ConstView& points, const VoxelSize& voxel_size,
                           const Allocate<HardVoxelizeOutputs>& out,
                           const HardVoxelizeOptions& options, const Context& context) {
  const ops::Check check("hard_voxelize", points, context);
  if (options.max_points < 0 || options.max_voxels < 0) {
    check.fail("`max_points` and `max_voxels` must not be negative, but are ", options.max_points,
               " and ", options.max_voxels);
  }
  const Voxelization job =
      checked_voxelization(check, points, voxel_size, options.bounds, options.counts, context);
  const auto checked = [&](std::int64_t rows) -> HardVoxelizeOutputs {
    const HardVoxelizeOutputs given = out(rows);
    return {check.room("voxels", given.voxels, points.dtype(),
                       {rows, options.max_points, points.extent(-1)}),
            coords_room(check, given.coords, rows, job),
            check.index_room("num_points", given.num_points, {rows})};
  };
  return on_device_of(points, [&]<Device D> {
    return backend::hard_voxelize<D>(job, options.max_voxels, checked, context);
  });
}

std::int64_t hard_voxelize(const ConstView& points, const VoxelSize& voxel_size,
                           const HardVoxelizeOutputs& out, const HardVoxelizeOptions& options,
                           const Context& context) {
  return hard_voxelize(points, voxel_size, ops::given(out), options, context);
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

Layout coords_layout(const Arguments& a) {
  const bool is_single = a.shape("points").rank() == 2 && !a.has("counts");
  return {{a.rows(), is_single ? 3 : 4}, a.dtype("index_dtype")};
}

VoxelizeOutputs voxelize_outputs(const Call& c) {
  return {c.output("coords"), c.output("new_features"), c.output("inverse"), c.output("sizes"),
          c.output_if_any("winners")};
}

const Registration kVoxelize({
    "voxelize",
    {array("points"), counts("counts").or_none(), numbers("voxel_size"),
     numbers("bounds").or_none(), kCheckIndices, kIndexDtype, array("features"), kReduce},
    {"new_features", "coords", "inverse", "sizes", "winners"},
    [](const Arguments& a) {
      const Axes merged = {a.rows(), a.shape("features").from(a.shape("points").rank() - 1)};
      const DType index = a.dtype("index_dtype");
      return Layouts{{merged, a.dtype("features")},
                     coords_layout(a),
                     {a.shape("points").first(-1), index},
                     {a.rows(), index},
                     only_if(is_extreme(a.choice<Reduce>("reduce")), {merged, DType::int32})};
    },
    [](Call& c) {
      const auto bounds = c.has("bounds") ? std::optional(c.numbers<6>("bounds")) : std::nullopt;
      voxelize(
          c.array("points"), c.numbers<3>("voxel_size"), allocating(c, voxelize_outputs),
          {bounds, c.array("features"), c.choice<Reduce>("reduce"), c.optional_array("counts")},
          c.context());
    },
    Rows::found,
});

HardVoxelizeOutputs hard_outputs(const Call& c) {
  return {c.output("voxels"), c.output("coords"), c.output("num_points")};
}

const Registration kHardVoxelize({
    "hard_voxelize",
    {array("points"), counts("counts").or_none(), numbers("voxel_size"), numbers("bounds"),
     kCheckIndices, kIndexDtype, integer("max_points"), integer("max_voxels")},
    {"voxels", "coords", "num_points"},
    [](const Arguments& a) {
      return Layouts{
          {{a.rows(), a.size("max_points"), a.shape("points").from(-1)}, a.dtype("points")},
          coords_layout(a),
          {a.rows(), a.dtype("index_dtype")}};
    },
    [](Call& c) {
      hard_voxelize(c.array("points"), c.numbers<3>("voxel_size"), allocating(c, hard_outputs),
                    {c.numbers<6>("bounds"), c.integer("max_points"), c.integer("max_voxels"),
                     c.optional_array("counts")},
                    c.context());
    },
    Rows::found,
});

const Registration kVoxelCells({
    "voxel_cells",
    {array("points"), numbers("voxel_size"), numbers("bounds"), flag("zyx"), kIndexDtype},
    {"cells"},
    [](const Arguments& a) {
      return Layouts{{{a.shape("points").first(-1), 3}, a.dtype("index_dtype")}};
    },
    [](Call& c) {
      voxel_cells(c.array("points"), c.numbers<3>("voxel_size"), c.numbers<6>("bounds"),
                  c.output("cells"), c.flag("zyx"), c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
