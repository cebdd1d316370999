#include "pointkit/chamfer.h"

#include "engines/index/backend.h"
#include "ops/search/backend.h"
#include "ops/search/snapshot.h"

namespace pointkit {
namespace {

using ops::per_point;

void check_matches(const ops::Check& check, const ConstView& x, const ConstView& y,
                   const ChamferMatches& matches) {
  check.output("dist1", matches.dist1, distance_dtype(x, y), per_point(x));
  check.output("dist2", matches.dist2, distance_dtype(x, y), per_point(y));
  check.index_output("idx1", matches.idx1, per_point(x), kMaxCloudSize);
  check.index_output("idx2", matches.idx2, per_point(y), kMaxCloudSize);
}

Shape loss_shape(const ConstView& x, const CloudPairs& pairs, const ChamferLossOptions& options,
                 const CloudCounts& counts) {
  const bool per_pair = options.reduction == BatchReduction::none && (x.rank() == 3 || counts.x);
  return per_pair ? Shape{pairs.x.count} : Shape{};
}

void run_loss(const ConstView& x, const Searched& searched, const View& loss,
              const ChamferMatches* matches, const ChamferLossOptions& options,
              const CloudCounts& counts, const Context& context) {
  const ops::Check check("chamfer_loss", x, context);
  const ConstView& y = searched.points();
  const CloudPairs pairs = searched_pairs(check, {"x", x, "x_counts", counts.x},
                                          {"y", y, "y_counts", counts.y}, searched.index());
  check.output("loss", loss, distance_dtype(x, y), loss_shape(x, pairs, options, counts));
  if (matches != nullptr) check_matches(check, x, y, *matches);
  on_device_of(
      x, [&]<Device D> { backend::chamfer_loss<D>(x, y, pairs, options, loss, matches, context); });
}

}  // namespace

void chamfer_distance(const ConstView& x, const Searched& y, const View& dist1, const View& dist2,
                      const View& idx1, const View& idx2, Norm norm, const CloudCounts& counts,
                      const Context& context) {
  const ops::Check check("chamfer_distance", x, context);
  CloudPairs pairs = searched_pairs(check, {"x", x, "x_counts", counts.x},
                                    {"y", y.points(), "y_counts", counts.y}, y.index());
  pairs.selection.norm = norm;
  check_matches(check, x, y.points(), {dist1, dist2, idx1, idx2});
  on_device_of(x, [&]<Device D> {
    backend::search<D>(x, y.points(), pairs, {dist1, idx1}, Neighbours{dist2, idx2}, context);
  });
}

void chamfer_distance_grad(const ConstView& xyz1, const ConstView& xyz2, const ConstView& idx1,
                           const ConstView& idx2, const ConstView& grad_dist1,
                           const ConstView& grad_dist2, const std::optional<View>& grad_xyz1,
                           const std::optional<View>& grad_xyz2, Norm norm,
                           const CloudCounts& counts, const Context& context) {
  const ops::Check check("chamfer_distance_grad", xyz1, context);
  CloudPairs pairs = checked_pairs(check, {"xyz1", xyz1, "x_counts", counts.x},
                                   {"xyz2", xyz2, "y_counts", counts.y});
  pairs.selection.norm = norm;
  const DType dtype = distance_dtype(xyz1, xyz2);
  const auto check_side = [&](const ChamferGradSide& side, std::string_view idx,
                              std::string_view grad_dist, std::string_view grad_xyz) {
    check.integers(idx, side.indices);
    check.shape(idx, side.indices, per_point(side.points));
    check.dtype(grad_dist, side.grad_dist, {side.points.dtype(), dtype});
    check.shape(grad_dist, side.grad_dist, per_point(side.points));
    if (side.grad_points) {
      check.output(grad_xyz, *side.grad_points, side.points.dtype(), side.points.shape());
    }
  };
  const ChamferGradSide x = {xyz1, idx1, grad_dist1, grad_xyz1};
  const ChamferGradSide y = {xyz2, idx2, grad_dist2, grad_xyz2};
  check_side(x, "idx1", "grad_dist1", "grad_xyz1");
  check_side(y, "idx2", "grad_dist2", "grad_xyz2");
  check.indices("idx1", idx1, pairs.x_to_y, "xyz2");
  check.indices("idx2", idx2, pairs.y_to_x, "xyz1");
  on_device_of(x.points,
               [&]<Device D> { backend::chamfer_distance_grad<D>(x, y, pairs, dtype, context); });
}

void chamfer_loss(const ConstView& x, const Searched& y, const View& loss,
                  const ChamferLossOptions& options, const CloudCounts& counts,
                  const Context& context) {
  run_loss(x, y, loss, nullptr, options, counts, context);
}

void chamfer_loss_and_matches(const ConstView& x, const Searched& y, const View& loss,
                              const ChamferMatches& matches, const ChamferLossOptions& options,
                              const CloudCounts& counts, const Context& context) {
  run_loss(x, y, loss, &matches, options, counts, context);
}

void chamfer_loss_grad(const ConstView& x, const ConstView& y, const ChamferMatches& matches,
                       const ConstView& grad_loss, const std::optional<View>& grad_x,
                       const std::optional<View>& grad_y, const ChamferLossOptions& options,
                       const CloudCounts& counts, const Context& context) {
  const ops::Check check("chamfer_loss_grad", x, context);
  const CloudPairs pairs =
      checked_pairs(check, {"x", x, "x_counts", counts.x}, {"y", y, "y_counts", counts.y});
  check_matches(check, x, y, matches);
  check.output("grad_loss", grad_loss, distance_dtype(x, y), loss_shape(x, pairs, options, counts));
  if (grad_x) check.output("grad_x", *grad_x, x.dtype(), x.shape());
  if (grad_y) check.output("grad_y", *grad_y, y.dtype(), y.shape());
  check.indices("idx1", matches.idx1, pairs.x_to_y, "y");
  check.indices("idx2", matches.idx2, pairs.y_to_x, "x");
  on_device_of(x, [&]<Device D> {
    backend::chamfer_loss_grad<D>(x, y, pairs, options, matches, grad_loss, grad_x, grad_y,
                                  context);
  });
}

}  // namespace pointkit
