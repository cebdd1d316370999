#include "pointkit/stack_group_points.h"

#include <array>

#include "checks/check.h"
#include "ops/gather/backend.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

Stacks checked_stacks(const ops::Check& check, std::int64_t feature_rows,
                      const ConstView& features_batch_cnt, const ConstView& indices,
                      const ConstView& indices_batch_cnt) {
  check.integers("indices", indices);
  check.rank("indices", indices, {2}, "(M, S)");
  Stacks stacks = {
      check.stacked("features_batch_cnt", features_batch_cnt, "features", feature_rows),
      check.stacked("indices_batch_cnt", indices_batch_cnt, "indices", indices.extent(0)),
      {}};
  stacks.segments =
      check.segments("indices_batch_cnt", stacks.centres, "features_batch_cnt", stacks.features);
  stacks.segments = with_slots(std::move(stacks.segments), indices.extent(1));
  check.indices("indices", indices, stacks.segments, "features");
  return stacks;
}

}  // namespace

void stack_group_points(const ConstView& features, const ConstView& features_batch_cnt,
                        const ConstView& indices, const ConstView& indices_batch_cnt, const View& y,
                        const Context& context) {
  const ops::Check check("stack_group_points", features, context);
  check.floats("features", features);
  check.rank("features", features, {2}, "(N, C)");
  const Stacks stacks =
      checked_stacks(check, features.extent(0), features_batch_cnt, indices, indices_batch_cnt);
  check.output("y", y, features.dtype(),
               std::array{indices.extent(0), features.extent(1), indices.extent(1)});
  if (y.size() == 0) return;
  on_device_of(features, [&]<Device D> {
    backend::stack_group_points<D>(features, indices, stacks, y, context);
  });
}

void stack_group_points_grad(const ConstView& grad_y, const ConstView& features_batch_cnt,
                             const ConstView& indices, const ConstView& indices_batch_cnt,
                             const View& grad_features, const Context& context) {
  const ops::Check check("stack_group_points_grad", grad_y, context);
  check.floats("grad_y", grad_y);
  check.rank("grad_y", grad_y, {3}, "(M, C, S)");
  check.rank("grad_features", grad_features, {2}, "(N, C)");
  const std::int64_t rows = grad_features.extent(0);
  const Stacks stacks = checked_stacks(check, rows, features_batch_cnt, indices, indices_batch_cnt);
  check.shape("grad_y", grad_y, std::array{indices.extent(0), grad_y.extent(1), indices.extent(1)});
  check.output("grad_features", grad_features, grad_y.dtype(), std::array{rows, grad_y.extent(1)});
  check.sortable("indices", indices.size());
  check.sortable("rows of features", rows);
  if (grad_features.size() == 0) return;
  on_device_of(grad_y, [&]<Device D> {
    backend::stack_group_points_grad<D>(grad_y, indices, stacks, grad_features, context);
  });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kStackGroupPoints({
    "stack_group_points",
    {array("features"), counts("features_batch_cnt"), indices("indices"),
     counts("indices_batch_cnt"), kCheckIndices},
    {"y"},
    [](const Arguments& a) {
      const Axes& slots = a.shape("indices");
      return Layouts{{{slots.at(0), a.shape("features").at(1), slots.at(1)}, a.dtype("features")}};
    },
    [](Call& c) {
      stack_group_points(c.array("features"), c.array("features_batch_cnt"), c.array("indices"),
                         c.array("indices_batch_cnt"), c.output("y"), c.context());
    },
});

const Registration kStackGroupPointsGrad({
    "stack_group_points_grad",
    {array("grad_y"), counts("features_batch_cnt"), indices("indices"), counts("indices_batch_cnt"),
     kCheckIndices, integer("feature_rows")},
    {"grad_features"},
    [](const Arguments& a) {
      return Layouts{{{a.size("feature_rows"), a.shape("grad_y").at(1)}, a.dtype("grad_y")}};
    },
    [](Call& c) {
      stack_group_points_grad(c.array("grad_y"), c.array("features_batch_cnt"), c.array("indices"),
                              c.array("indices_batch_cnt"), c.output("grad_features"), c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
