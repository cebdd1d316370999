#include <cmath>

#include "checks/clouds.h"
#include "checks/entries.h"
#include "core/reduce.h"
#include "ops/boxes/checks.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

BoxesAndPoints checked_scene(const ops::Check& check, const ConstView& boxes,
                             const ConstView& points, const BoxCounts& counts) {
  const Boxes checked = ops::checked_boxes(check, "boxes", boxes, false);
  check.rank("boxes", boxes, {2, 3}, "(M, 7) or (B, M, 7)");
  check.floats("points", points);
  check.rank("points", points, {boxes.rank()},
             boxes.rank() == 2 ? "(N, 3), since boxes has no batch axis"
                               : "(B, N, 3), since boxes has a batch axis");
  if (points.extent(-1) < (checked.format.is_flat ? 2 : 3)) {
    check.fail("`points` must start with x, y", checked.format.is_flat ? "" : ", z",
               ", but has shape ", to_string(points.shape()));
  }
  if (boxes.rank() == 2)
    check.both_counts("point_counts", counts.points, "box_counts", counts.boxes);
  BoxesAndPoints scene = {
      checked,
      points,
      ops::checked_clouds(check, {"boxes", boxes, "box_counts", counts.boxes}),
      ops::checked_clouds(check, {"points", points, "point_counts", counts.points}),
      {}};
  scene.segments = check.segments("points", scene.point_clouds, "boxes", scene.box_clouds);
  return scene;
}

RoiPooling checked_pooling(const ops::Check& check, const ConstView& boxes, const ConstView& points,
                           const ConstView& features, std::string_view y_name, const ConstView& y,
                           const RoiPoolOptions& options) {
  BoxesAndPoints scene = checked_scene(check, boxes, points, options.counts);
  if (scene.boxes.format.is_flat) check.fail("`boxes` must have 7 columns, but has 5");
  check.floats("features", features);
  check.rank("features", features, {points.rank()}, points.rank() == 2 ? "(N, C)" : "(B, N, C)");
  check.shape("features", features, ops::per_point(points, {features.extent(-1)}));
  ops::check_entry_count(check, "points", scene.point_clouds.row_count);
  check.rank(y_name, y, {boxes.rank() + 3}, "(..., M, X, Y, Z, C)");
  for (int axis = 0; axis < 3; ++axis) {
    // As a float, so that adding it to a box of floats and taking it off again are both exact.
    const auto margin = static_cast<float>(options.margin[axis]);
    if (!std::isfinite(margin))
      check.fail("`margin` must be finite, but is ", options.margin[axis]);
    scene.boxes.format.margin[axis] = margin;
  }
  const geometry::Cells cells = {y.extent(-4), y.extent(-3), y.extent(-2),
                                 scene.boxes.format.margin};
  if (cells.x == 0 || cells.y == 0 || cells.z == 0) {
    check.fail("`output_size` must be 1 or more, but is ",
               to_string(Shape{cells.x, cells.y, cells.z}));
  }
  check.output(y_name, y, features.dtype(),
               ops::per_point(boxes, {cells.x, cells.y, cells.z, features.extent(-1)}));
  const std::int64_t max_points = options.max_points.value_or(INT64_MAX);
  if (max_points < 0) check.fail("`max_points` must not be negative, but is ", max_points);
  if (!options.ranked_by || !is_extreme(options.reduce))
    return {std::move(scene), features, nullptr, cells, options.reduce, max_points};
  check.output("ranked_by", *options.ranked_by, features.dtype(), features.shape());
  return {std::move(scene), *options.ranked_by, &features, cells, options.reduce, max_points};
}

}  // namespace

void points_in_boxes(const ConstView& points, const ConstView& boxes, const View& idx,
                     const BoxCounts& counts, const Context& context) {
  const ops::Check check("points_in_boxes", points, context);
  const BoxesAndPoints scene = checked_scene(check, boxes, points, counts);
  const bool is_mask = idx.dtype() == DType::boolean;
  if (is_mask) {
    if (!scene.box_clouds.padded)
      check.fail("`all_boxes` needs single or padded clouds, not stacked ones");
    check.output("the mask", idx, DType::boolean, ops::per_point(points, {boxes.extent(-2)}));
  } else {
    check.index_output("idx", idx, ops::per_point(points), kMaxCloudSize);
  }
  if (idx.size() == 0) return;
  on_device_of(points, [&]<Device D> {
    if (is_mask) return backend::mask_boxes<D>(scene, idx, context);
    backend::first_boxes<D>(scene, idx, context);
  });
}

void box_query(const ConstView& boxes, const ConstView& points, const View& idx,
               const View& num_points, const BoxCounts& counts, const Context& context) {
  const ops::Check check("box_query", boxes, context);
  const BoxesAndPoints scene = checked_scene(check, boxes, points, counts);
  check.rank("idx", idx, {boxes.rank()}, "(..., M, k)");
  check.index_output("idx", idx, ops::per_point(boxes, {idx.extent(-1)}), kMaxCloudSize);
  check.output("num_points", num_points, idx.dtype(), ops::per_point(boxes));
  if (num_points.size() == 0) return;
  on_device_of(boxes, [&]<Device D> { backend::box_query<D>(scene, idx, num_points, context); });
}

void roi_pool(const ConstView& boxes, const ConstView& points, const ConstView& features,
              const View& y, const RoiPoolOptions& options, const Context& context) {
  const ops::Check check("roi_pool", boxes, context);
  const RoiPooling job = checked_pooling(check, boxes, points, features, "y", y, options);
  if (y.size() == 0) return;
  on_device_of(boxes, [&]<Device D> { backend::roi_pool<D>(job, y, context); });
}

void roi_pool_grad(const ConstView& boxes, const ConstView& points, const ConstView& features,
                   const ConstView& grad_y, const View& grad_features,
                   const RoiPoolOptions& options, const Context& context) {
  const ops::Check check("roi_pool_grad", boxes, context);
  const RoiPooling job = checked_pooling(check, boxes, points, features, "grad_y", grad_y, options);
  check.output("grad_features", grad_features, features.dtype(), features.shape());
  if (grad_features.size() == 0) return;
  on_device_of(boxes,
               [&]<Device D> { backend::roi_pool_grad<D>(job, grad_y, grad_features, context); });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

constexpr Parameter kBoxCounts = counts("box_counts").or_none();
constexpr Parameter kMaxPoints = integer("max_points").or_none();
constexpr Parameter kMargin = numbers("margin").or_none().with_default();

BoxCounts box_counts(const Call& c) {
  return {c.optional_array("point_counts"), c.optional_array("box_counts")};
}

RoiPoolOptions roi_options(const Call& c, const std::optional<ConstView>& ranked_by) {
  return {c.choice<Reduce>("reduce"), c.optional_integer("max_points"), box_counts(c), ranked_by,
          c.numbers<3>("margin")};
}

// The dtype bool asks whether each box holds each point.
const Registration kPointsInBoxes({
    "points_in_boxes",
    {array("points"), array("boxes"), kPointCounts, kBoxCounts, dtype("dtype", "int32 int64 bool"),
     kCheckIndices, kAbsolute},
    {"idx"},
    [](const Arguments& a) {
      const Axes boxes = a.dtype("dtype") == DType::boolean ? a.shape("boxes").at(-2) : Axes();
      return Layouts{{{a.shape("points").first(-1), boxes}, a.dtype("dtype")}};
    },
    [](Call& c) {
      points_in_boxes(c.array("points"), c.array("boxes"), c.output("idx"), box_counts(c),
                      c.context());
      apply_absolute(c, c.optional_array("point_counts"), "boxes", "box_counts");
    },
});

const Registration kBoxQuery({
    "box_query",
    {array("boxes"), array("points"), kBoxCounts, kPointCounts, integer("k"), kIndexDtype,
     kCheckIndices, kAbsolute},
    {"idx", "num_points"},
    [](const Arguments& a) {
      const Axes boxes = a.shape("boxes").first(-1);
      return Layouts{{{boxes, a.size("k")}, a.dtype("index_dtype")},
                     {boxes, a.dtype("index_dtype")}};
    },
    [](Call& c) {
      box_query(c.array("boxes"), c.array("points"), c.output("idx"), c.output("num_points"),
                box_counts(c), c.context());
      apply_absolute(c, c.optional_array("box_counts"), "points", "point_counts");
    },
});

const Registration kRoiPool({
    "roi_pool",
    {array("boxes"), array("points"), array("features"), kBoxCounts, kPointCounts, kReduce,
     kMaxPoints, kCheckIndices, integers("output_size"), array("ranked_by").or_none(), kMargin},
    {"y"},
    [](const Arguments& a) {
      return Layouts{
          {{a.shape("boxes").first(-1), a.shape("output_size"), a.shape("features").at(-1)},
           a.dtype("features")}};
    },
    [](Call& c) {
      roi_pool(c.array("boxes"), c.array("points"), c.array("features"), c.output("y"),
               roi_options(c, c.optional_array("ranked_by")), c.context());
    },
});

const Registration kRoiPoolGrad({
    "roi_pool_grad",
    {array("boxes"), array("points"), array("features"), kBoxCounts, kPointCounts, kReduce,
     kMaxPoints, kCheckIndices, array("grad_y"), kMargin},
    {"grad_features"},
    [](const Arguments& a) { return Layouts{like(a, "features")}; },
    [](Call& c) {
      roi_pool_grad(c.array("boxes"), c.array("points"), c.array("features"), c.array("grad_y"),
                    c.output("grad_features"), roi_options(c, std::nullopt), c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
