#include "parameters.h"

namespace pointkit::bindings {
namespace {

template <auto Measure>
nb::object bind_measure(const Parameters& p) {
  return p.calling(Measure, p.array("a"), p.array("b"), p.output("result"),
                   make<OverlapOptions>(p.get<bool>("paired"), p.get<bool>("bev")),
                   Parameters::context());
}

template <auto Gradient>
nb::object bind_measure_grad(const Parameters& p) {
  return p.calling(Gradient, p.array("a"), p.array("b"), p.array("grad"), p.output("grad_a"),
                   p.output("grad_b"), p.get<bool>("bev"), Parameters::context());
}

auto box_counts(const Parameters& p) {
  return make<BoxCounts>(p.optional_array("point_counts"), p.optional_array("box_counts"));
}

template <class Reader>
auto roi_options(const Parameters& p, const Reader& ranked_by) {
  using Margin = std::array<double, 3>;
  return make<RoiPoolOptions>(p.reduce(), p.get<std::optional<std::int64_t>>("max_points"),
                              box_counts(p), ranked_by,
                              [read = p.get<std::optional<Margin>>("margin")](const Call& call) {
                                return read(call).value_or(Margin{});
                              });
}

}  // namespace

void define_boxes(nb::module_& module) {
  define(module, "box_overlap", bind_measure<box_overlap>);
  define(module, "box_iou", bind_measure<box_iou>);
  define(module, "box_overlap_grad", bind_measure_grad<box_overlap_grad>);
  define(module, "box_iou_grad", bind_measure_grad<box_iou_grad>);
  define(module, "nms", [](const Parameters& p) {
    return p.calling(POINTKIT_BY_NAME(nms), p.array("boxes"), p.array("scores"),
                     p.get<double>("threshold"), p.allocate({"kept"}, p.output("idx")),
                     make<NmsOptions>(p.optional_array("labels"), p.get<bool>("bev"),
                                      p.get<std::optional<std::int64_t>>("max_kept")),
                     Parameters::context());
  });
  define(module, "points_in_boxes", [](const Parameters& p) {
    return p.calling(points_in_boxes, p.array("points"), p.array("boxes"), p.output("idx"),
                     box_counts(p), p.checking_context());
  });
  define(module, "box_query", [](const Parameters& p) {
    return p.calling(box_query, p.array("boxes"), p.array("points"), p.output("idx"),
                     p.output("num_points"), box_counts(p), p.checking_context());
  });
  define(module, "roi_pool", [](const Parameters& p) {
    return p.calling(roi_pool, p.array("boxes"), p.array("points"), p.array("features"),
                     p.output("y"), roi_options(p, p.optional_array("ranked_by")),
                     p.checking_context());
  });
  define(module, "roi_pool_grad", [](const Parameters& p) {
    return p.calling(roi_pool_grad, p.array("boxes"), p.array("points"), p.array("features"),
                     p.array("grad_y"), p.output("grad_features"),
                     roi_options(p, [](const Call&) { return std::nullopt; }),
                     p.checking_context());
  });
}

}  // namespace pointkit::bindings
