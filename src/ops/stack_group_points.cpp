#include "pointkit/stack_group_points.h"

#include <array>

#include "cpu/stack_group_points.h"
#include "ops/check.h"

namespace pointkit {
namespace {

std::vector<Segment> checked_segments(const ops::Check& check, std::int64_t feature_rows,
                                      const ConstView& features_batch_cnt, const ConstView& indices,
                                      const ConstView& indices_batch_cnt) {
  check.integers("indices", indices);
  check.rank("indices", indices, {2}, "(M, S)");
  const auto rows =
      check.stacked_rows("features_batch_cnt", features_batch_cnt, "features", feature_rows);
  auto entries =
      check.stacked_rows("indices_batch_cnt", indices_batch_cnt, "indices", indices.extent(0));
  for (Range& range : entries) {
    range = {range.begin * indices.extent(1), range.end * indices.extent(1)};
  }
  auto segments = check.segments("indices_batch_cnt", entries, "features_batch_cnt", rows);
  check.indices("indices", indices, segments, "features");
  return segments;
}

}  // namespace

void stack_group_points(const ConstView& features, const ConstView& features_batch_cnt,
                        const ConstView& indices, const ConstView& indices_batch_cnt, const View& y,
                        const Context& context) {
  const ops::Check check("stack_group_points", context);
  check.floats("features", features);
  check.rank("features", features, {2}, "(N, C)");
  const auto segments =
      checked_segments(check, features.extent(0), features_batch_cnt, indices, indices_batch_cnt);
  check.output("y", y, features.dtype(),
               std::array{indices.extent(0), features.extent(1), indices.extent(1)});
  cpu::stack_group_points(features, indices, segments, y, context);
}

void stack_group_points_grad(const ConstView& grad_y, const ConstView& features_batch_cnt,
                             const ConstView& indices, const ConstView& indices_batch_cnt,
                             const View& grad_features, const Context& context) {
  const ops::Check check("stack_group_points_grad", context);
  check.floats("grad_y", grad_y);
  check.rank("grad_y", grad_y, {3}, "(M, C, S)");
  check.rank("grad_features", grad_features, {2}, "(N, C)");
  const std::int64_t rows = grad_features.extent(0);
  const auto segments =
      checked_segments(check, rows, features_batch_cnt, indices, indices_batch_cnt);
  check.shape("grad_y", grad_y, std::array{indices.extent(0), grad_y.extent(1), indices.extent(1)});
  check.output("grad_features", grad_features, grad_y.dtype(), std::array{rows, grad_y.extent(1)});
  cpu::stack_group_points_grad(grad_y, indices, segments, grad_features, context);
}

}  // namespace pointkit
