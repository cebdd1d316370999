#include "pointkit/stack_group_points.h"

#include <array>

#include "cpu/stack_group_points.h"
#include "cuda/stack_group_points.h"
#include "ops/check.h"

namespace pointkit {
namespace {

struct Layout {
  Clouds features;
  Clouds centres;
  std::vector<Segment> segments;
};

Layout checked_layout(const ops::Check& check, std::int64_t feature_rows,
                      const ConstView& features_batch_cnt, const ConstView& indices,
                      const ConstView& indices_batch_cnt) {
  check.integers("indices", indices);
  check.rank("indices", indices, {2}, "(M, S)");
  Layout layout = {
      check.stacked("features_batch_cnt", features_batch_cnt, "features", feature_rows),
      check.stacked("indices_batch_cnt", indices_batch_cnt, "indices", indices.extent(0)),
      {}};
  layout.segments =
      check.segments("indices_batch_cnt", layout.centres, "features_batch_cnt", layout.features);
  layout.segments = with_slots(std::move(layout.segments), indices.extent(1));
  check.indices("indices", indices, layout.segments, "features");
  return layout;
}

}  // namespace

void stack_group_points(const ConstView& features, const ConstView& features_batch_cnt,
                        const ConstView& indices, const ConstView& indices_batch_cnt, const View& y,
                        const Context& context) {
  const ops::Check check("stack_group_points", features, context);
  check.floats("features", features);
  check.rank("features", features, {2}, "(N, C)");
  const Layout layout =
      checked_layout(check, features.extent(0), features_batch_cnt, indices, indices_batch_cnt);
  check.output("y", y, features.dtype(),
               std::array{indices.extent(0), features.extent(1), indices.extent(1)});
  if (y.size() == 0) return;
  if constexpr (cuda::kBuilt) {
    if (check.on_gpu())
      return cuda::stack_group_points(features, layout.features, indices, layout.centres, y,
                                      context);
  }
  cpu::stack_group_points(features, indices, layout.segments, y, context);
}

void stack_group_points_grad(const ConstView& grad_y, const ConstView& features_batch_cnt,
                             const ConstView& indices, const ConstView& indices_batch_cnt,
                             const View& grad_features, const Context& context) {
  const ops::Check check("stack_group_points_grad", grad_y, context);
  check.floats("grad_y", grad_y);
  check.rank("grad_y", grad_y, {3}, "(M, C, S)");
  check.rank("grad_features", grad_features, {2}, "(N, C)");
  const std::int64_t rows = grad_features.extent(0);
  const Layout layout = checked_layout(check, rows, features_batch_cnt, indices, indices_batch_cnt);
  check.shape("grad_y", grad_y, std::array{indices.extent(0), grad_y.extent(1), indices.extent(1)});
  check.output("grad_features", grad_features, grad_y.dtype(), std::array{rows, grad_y.extent(1)});
  check.sortable("indices", indices.size());
  check.sortable("rows of features", rows);
  if (grad_features.size() == 0) return;
  if constexpr (cuda::kBuilt) {
    if (check.on_gpu())
      return cuda::stack_group_points_grad(grad_y, layout.features, indices, layout.centres,
                                           grad_features, context);
  }
  cpu::scatter_groups(source(grad_y), {grad_y.extent(0), grad_y.extent(1), grad_y.extent(2)},
                      source(indices), layout.segments, target(grad_features), context);
}

}  // namespace pointkit
