#include "pointkit/chamfer.h"

#include "engines/index/backend.h"
#include "ops/search/backend.h"
#include "ops/search/snapshot.h"
#include "registry/describe.h"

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

namespace pointkit::registry {
namespace {

constexpr Parameter kXCounts = counts("x_counts").or_none();
constexpr Parameter kYCounts = counts("y_counts").or_none();
constexpr Parameter kDirections = choice("directions", "sum mean x_to_y");
constexpr Parameter kBatchReduction = choice("reduction", "mean sum none");

std::vector<Parameter> loss_parameters() {
  return {array("x"),  array("y"),      kXCounts,      kYCounts, flag("squared"),
          kDirections, kBatchReduction, kCheckIndices, kIndexKey};
}

ChamferLossOptions loss_options(const Call& c) {
  return {c.flag("squared"), c.choice<Directions>("directions"),
          c.choice<BatchReduction>("reduction")};
}

Layout loss_layout(const Arguments& a) {
  const Axes batch = a.has("x_counts") ? a.shape("x_counts") : a.shape("x").first(-2);
  const bool is_reduced = a.choice<BatchReduction>("reduction") != BatchReduction::none;
  return {is_reduced ? Axes() : batch, real_dtype(a, "x", "y")};
}

Layouts match_layouts(const Arguments& a, DType index_dtype) {
  const Axes of_x = a.shape("x").first(-1);
  const Axes of_y = a.shape("y").first(-1);
  const DType dtype = real_dtype(a, "x", "y");
  return {{of_x, dtype}, {of_y, dtype}, {of_x, index_dtype}, {of_y, index_dtype}};
}

const Registration kChamferDistance({
    "chamfer_distance",
    {array("x"), array("y"), kXCounts, kYCounts, kCheckIndices, kIndexDtype, integer("norm"),
     kIndexKey},
    {"dist1", "dist2", "idx1", "idx2"},
    [](const Arguments& a) { return match_layouts(a, a.dtype("index_dtype")); },
    [](Call& c) {
      chamfer_distance(c.array("x"), c.searched("y"), c.output("dist1"), c.output("dist2"),
                       c.output("idx1"), c.output("idx2"), c.norm(),
                       c.searched_counts("x_counts", "y_counts"), c.context());
    },
});

const Registration kChamferDistanceGrad({
    "chamfer_distance_grad",
    {array("xyz1"), array("xyz2"), indices("idx1"), indices("idx2"), array("grad_dist1"),
     array("grad_dist2"), kXCounts, kYCounts, kCheckIndices, flag("for_x"), flag("for_y"),
     integer("norm")},
    {"grad_xyz1", "grad_xyz2"},
    [](const Arguments& a) {
      return Layouts{like_if(a, "xyz1", "for_x"), like_if(a, "xyz2", "for_y")};
    },
    [](Call& c) {
      chamfer_distance_grad(c.array("xyz1"), c.array("xyz2"), c.array("idx1"), c.array("idx2"),
                            c.array("grad_dist1"), c.array("grad_dist2"),
                            c.output_if("grad_xyz1", "for_x"), c.output_if("grad_xyz2", "for_y"),
                            c.norm(), c.counts("x_counts", "y_counts"), c.context());
    },
});

const Registration kChamferLoss({
    "chamfer_loss",
    loss_parameters(),
    {"loss"},
    [](const Arguments& a) { return Layouts{loss_layout(a)}; },
    [](Call& c) {
      chamfer_loss(c.array("x"), c.searched("y"), c.output("loss"), loss_options(c),
                   c.searched_counts("x_counts", "y_counts"), c.context());
    },
});

const Registration kChamferLossAndMatches({
    "chamfer_loss_and_matches",
    loss_parameters(),
    {"loss", "dist1", "dist2", "idx1", "idx2"},
    [](const Arguments& a) {
      Layouts layouts = match_layouts(a, DType::int32);
      layouts.insert(layouts.begin(), loss_layout(a));
      return layouts;
    },
    [](Call& c) {
      chamfer_loss_and_matches(
          c.array("x"), c.searched("y"), c.output("loss"),
          {c.output("dist1"), c.output("dist2"), c.output("idx1"), c.output("idx2")},
          loss_options(c), c.searched_counts("x_counts", "y_counts"), c.context());
    },
    Rows::described,
    "chamfer_loss",
});

const Registration kChamferLossGrad({
    "chamfer_loss_grad",
    {array("x"), array("y"), array("dist1"), array("dist2"), indices("idx1"), indices("idx2"),
     array("grad_loss"), kXCounts, kYCounts, flag("squared"), kDirections, kBatchReduction,
     kCheckIndices, flag("for_x"), flag("for_y")},
    {"grad_x", "grad_y"},
    [](const Arguments& a) { return Layouts{like_if(a, "x", "for_x"), like_if(a, "y", "for_y")}; },
    [](Call& c) {
      // ChamferMatches has writable views, but these are only read.
      const auto match = [&](std::string_view name) {
        const ConstView& given = c.array(name);
        return View(const_cast<void*>(given.data()), given.dtype(), given.shape(), given.device());
      };
      chamfer_loss_grad(c.array("x"), c.array("y"),
                        {match("dist1"), match("dist2"), match("idx1"), match("idx2")},
                        c.array("grad_loss"), c.output_if("grad_x", "for_x"),
                        c.output_if("grad_y", "for_y"), loss_options(c),
                        c.counts("x_counts", "y_counts"), c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
