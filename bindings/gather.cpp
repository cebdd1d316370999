#include "parameters.h"

namespace pointkit::bindings {
namespace {

auto gather_options(const Parameters& p) {
  return make<GatherOptions>(p.get<bool>("channels_first"),
                             p.counts("query_counts", "point_counts"));
}

}  // namespace

void define_gather(nb::module_& module) {
  define(module, "gather_points", [](const Parameters& p) {
    return p.calling(gather_points, p.array("features"), p.array("idx"), p.output("y"),
                     gather_options(p), p.checking_context());
  });
  define(module, "group_points", [](const Parameters& p) {
    return p.calling(group_points, p.array("features"), p.array("idx"), p.output("y"),
                     gather_options(p), p.checking_context());
  });
  define(module, "gather_points_grad", [](const Parameters& p) {
    return p.calling(gather_points_grad, p.array("grad_y"), p.array("idx"),
                     p.output("grad_features"), gather_options(p), p.checking_context());
  });
  define(module, "group_points_grad", [](const Parameters& p) {
    return p.calling(group_points_grad, p.array("grad_y"), p.array("idx"),
                     p.output("grad_features"), p.get<std::optional<std::int64_t>>("first_channel"),
                     gather_options(p), p.checking_context());
  });
  define(module, "weighted_gather", [](const Parameters& p) {
    return p.calling(weighted_gather, p.array("features"), p.array("idx"), p.array("weights"),
                     p.output("y"), gather_options(p), p.checking_context());
  });
  define(module, "weighted_gather_grad", [](const Parameters& p) {
    return p.calling(weighted_gather_grad, p.array("features"), p.array("idx"), p.array("weights"),
                     p.array("grad_y"), p.output_if("grad_features", "for_features"),
                     p.output_if("grad_weights", "for_weights"), gather_options(p),
                     p.checking_context());
  });
  define(module, "query_and_group", [](const Parameters& p) {
    return p.calling(query_and_group, p.array("query"), p.array("points"),
                     p.optional_array("features"), p.output("grouped"), p.output("idx"),
                     make<Ball>(p.get<double>("radius"), p.get<double>("min_radius")),
                     p.get<bool>("normalize"), gather_options(p), p.checking_context());
  });
  define(module, "query_and_group_grad", [](const Parameters& p) {
    return p.calling(query_and_group_grad, p.array("query"), p.array("points"), p.array("idx"),
                     p.array("grad_grouped"),
                     make<GroupedGradients>(p.output_if("grad_query", "for_query"),
                                            p.output_if("grad_points", "for_points"),
                                            p.output_if("grad_features", "for_features")),
                     p.get<double>("unit"), gather_options(p), p.checking_context());
  });
  define(module, "stack_group_points", [](const Parameters& p) {
    return p.calling(stack_group_points, p.array("features"), p.array("features_batch_cnt"),
                     p.array("indices"), p.array("indices_batch_cnt"), p.output("y"),
                     p.checking_context());
  });
  define(module, "stack_group_points_grad", [](const Parameters& p) {
    return p.calling(stack_group_points_grad, p.array("grad_y"), p.array("features_batch_cnt"),
                     p.array("indices"), p.array("indices_batch_cnt"), p.output("grad_features"),
                     p.checking_context());
  });
}

}  // namespace pointkit::bindings
