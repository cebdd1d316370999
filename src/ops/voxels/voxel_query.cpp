#include "pointkit/voxel_query.h"

#include <array>

#include "checks/clouds.h"
#include "ops/voxels/backend.h"
#include "registry/describe.h"

namespace pointkit {

void voxel_query(const ConstView& query, const ConstView& points, const ConstView& cells,
                 const ConstView& grid, const View& idx, const VoxelWindow& window,
                 const Context& context) {
  const ops::Check check("voxel_query", query, context);
  check.rank("query", query, {2}, "(M, D)");
  const CloudPairs pairs = ops::checked_pairs(check, {"query", query, "", std::nullopt},
                                              {"points", points, "", std::nullopt});
  check.integers("cells", cells);
  check.shape("cells", cells, ops::per_point(query, {4}));
  check.integers("grid", grid);
  check.rank("grid", grid, {4}, "(B, X, Y, Z)");
  check.rank("idx", idx, {2}, "(M, k)");
  check.index_output("idx", idx, ops::per_point(query, {idx.extent(1)}), kMaxCloudSize);
  if (!(window.radius >= 0)) check.fail("`radius` must be 0 or more, but is ", window.radius);
  WindowScan scan = {{grid.extent(0)}, {}, points.extent(0), pairs.dims, idx.extent(1), 0};
  for (int axis = 1; axis < 4; ++axis) {
    if (window.reach.size() != 3 || !in_range(window.reach[axis - 1], INT32_MAX))
      check.fail("`reach` must be three numbers from 0 to 2^31 - 2, but is ",
                 to_string(window.reach));
    scan.extents[axis] = grid.extent(axis);
    scan.reach[axis] = window.reach[axis - 1];
  }
  scan.limit = visit_real(distance_dtype(query, points), [&]<class T>() -> double {
    return static_cast<T>(window.radius) * static_cast<T>(window.radius);
  });
  const std::array<Segment, 1> all = {{{{0, grid.size()}, {0, points.extent(0)}}}};
  check.indices("grid", grid, all, "points");
  if (idx.size() == 0) return;
  on_device_of(query, [&]<Device D> {
    backend::voxel_query<D>(query, points, cells, grid, scan, idx, context);
  });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kVoxelQuery({
    "voxel_query",
    {array("query"), array("points"), indices("cells"), indices("grid"), integers("reach"),
     number("radius"), integer("k"), kIndexDtype, kCheckIndices},
    {"idx"},
    [](const Arguments& a) {
      return Layouts{{{a.shape("query").first(1), a.size("k")}, a.dtype("index_dtype")}};
    },
    [](Call& c) {
      voxel_query(c.array("query"), c.array("points"), c.array("cells"), c.array("grid"),
                  c.output("idx"), {c.integers("reach"), c.number("radius")}, c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
