#include <unordered_map>
#include <variant>

#include "parameters.h"

namespace pointkit::bindings {
namespace {

struct Built {
  Index index;
  std::shared_ptr<TensorMemory> device_memory;
};

/// By keys that Python chooses, since PyTorch's dispatcher carries numbers but no objects. The GIL
/// guards it.
std::unordered_map<std::int64_t, Built>& built_indices() {
  static auto* indices = new std::unordered_map<std::int64_t, Built>;  // CUDA is gone at exit
  return *indices;
}

/// Owns what a Searched points to.
struct PointsOrIndex {
  std::variant<View, Index> held;

  operator Searched() const {
    return std::visit([](const auto& either) { return Searched(either); }, held);
  }
};

/// The Index of the call's key, if it still lives, stands in for the points and their counts.
auto searched(const Parameters& p, const char* name) {
  return [points = p.array(name), key = p.get<std::int64_t>("index_key")](const Call& call) {
    const auto built = built_indices().find(key(call));
    if (built == built_indices().end()) return PointsOrIndex{points(call)};
    const Built found = built->second;  // Python may run, and change the map
    if (found.device_memory) call.runtime.use(*found.device_memory);
    return PointsOrIndex{found.index};
  };
}

auto searched_counts(const Parameters& p, const char* of_queries, const char* of_points) {
  return [read = p.counts(of_queries, of_points),
          key = p.get<std::int64_t>("index_key")](const Call& call) {
    CloudCounts counts = read(call);
    if (built_indices().contains(key(call))) counts.y.reset();
    return counts;
  };
}

auto norm(const Parameters& p) {
  return [order = p.get<std::int64_t>("norm")](const Call& call) {
    return order(call) == 1 ? Norm::l1 : Norm::l2;
  };
}

auto loss_options(const Parameters& p) {
  return make<ChamferLossOptions>(
      p.get<bool>("squared"),
      p.choice<Directions>(
          "directions",
          {{"sum", Directions::sum}, {"mean", Directions::mean}, {"x_to_y", Directions::x_to_y}}),
      p.choice<BatchReduction>("reduction", {{"mean", BatchReduction::mean},
                                             {"sum", BatchReduction::sum},
                                             {"none", BatchReduction::none}}));
}

}  // namespace

void define_search(nb::module_& module) {
  define(module, "chamfer_distance", [](const Parameters& p) {
    return p.calling(chamfer_distance, p.array("x"), searched(p, "y"), p.output("dist1"),
                     p.output("dist2"), p.output("idx1"), p.output("idx2"), norm(p),
                     searched_counts(p, "x_counts", "y_counts"), p.checking_context());
  });
  define(module, "chamfer_distance_grad", [](const Parameters& p) {
    return p.calling(chamfer_distance_grad, p.array("xyz1"), p.array("xyz2"), p.array("idx1"),
                     p.array("idx2"), p.array("grad_dist1"), p.array("grad_dist2"),
                     p.output_if("grad_xyz1", "for_x"), p.output_if("grad_xyz2", "for_y"), norm(p),
                     p.counts("x_counts", "y_counts"), p.checking_context());
  });
  define(module, "chamfer_loss", [](const Parameters& p) {
    return p.calling(chamfer_loss, p.array("x"), searched(p, "y"), p.output("loss"),
                     loss_options(p), searched_counts(p, "x_counts", "y_counts"),
                     p.checking_context());
  });
  define(module, "chamfer_loss_and_matches", [](const Parameters& p) {
    return p.calling(chamfer_loss_and_matches, p.array("x"), searched(p, "y"), p.output("loss"),
                     make<ChamferMatches>(p.output("dist1"), p.output("dist2"), p.output("idx1"),
                                          p.output("idx2")),
                     loss_options(p), searched_counts(p, "x_counts", "y_counts"),
                     p.checking_context());
  });
  define(module, "chamfer_loss_grad", [](const Parameters& p) {
    return p.calling(
        chamfer_loss_grad, p.array("x"), p.array("y"),
        make<ChamferMatches>(p.array("dist1"), p.array("dist2"), p.array("idx1"), p.array("idx2")),
        p.array("grad_loss"), p.output_if("grad_x", "for_x"), p.output_if("grad_y", "for_y"),
        loss_options(p), p.counts("x_counts", "y_counts"), p.checking_context());
  });
  define(module, "knn", [](const Parameters& p) {
    return p.calling(knn, p.array("query"), searched(p, "points"), p.output("dist"),
                     p.output("idx"), norm(p), searched_counts(p, "query_counts", "point_counts"),
                     p.checking_context());
  });
  define(module, "ball_query", [](const Parameters& p) {
    return p.calling(ball_query, p.array("query"), searched(p, "points"), p.output("dist"),
                     p.output("idx"),
                     make<Ball>(p.get<double>("radius"), p.get<double>("min_radius"),
                                p.get<bool>("keeps_centre")),
                     p.choice<BallOrder>(
                         "order", {{"index", BallOrder::index}, {"nearest", BallOrder::nearest}}),
                     searched_counts(p, "query_counts", "point_counts"), p.checking_context());
  });
  define(module, "knn_grad", [](const Parameters& p) {
    return p.calling(knn_grad, p.array("query"), p.array("points"), p.array("idx"),
                     p.array("grad_dist"), p.output_if("grad_query", "for_query"),
                     p.output_if("grad_points", "for_points"), norm(p),
                     p.counts("query_counts", "point_counts"), p.checking_context());
  });
  define(module, "farthest_point_sample", [](const Parameters& p) {
    return p.calling(farthest_point_sample, p.array("points"), p.output("idx"),
                     make<SampleOptions>(p.get<Shape>("each_k"), p.get<std::int64_t>("start"),
                                         p.get<Shape>("each_start"), p.optional_array("counts"),
                                         p.get<bool>("distinct")),
                     p.checking_context());
  });
  define(module, "Index", [](const Parameters& p) {
    return p.kernel([points = p.array("points"), counts = p.optional_array("counts"),
                     key = p.get<std::int64_t>("key")](const Call& call) {
      const auto build = [](const auto&... arguments) {
        const WithoutGil release;
        return Index(arguments...);
      };
      const auto memory = call.runtime.lasting_memory();
      Index index = build(points(call), counts(call), call.runtime.context(), memory);
      built_indices().emplace(key(call), Built{std::move(index), memory});
    });
  });
  module.def("drop_index", [](std::int64_t key) { built_indices().extract(key); });
}

}  // namespace pointkit::bindings
