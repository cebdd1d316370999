#include "pointkit/neighbours.h"

#include "engines/index/backend.h"
#include "ops/search/backend.h"
#include "ops/search/snapshot.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

CloudPairs checked_search(const ops::Check& check, const ConstView& query, const Searched& points,
                          const ConstView& dist, const ConstView& idx, const CloudCounts& counts) {
  CloudPairs pairs =
      searched_pairs(check, {"query", query, "query_counts", counts.x},
                     {"points", points.points(), "point_counts", counts.y}, points.index());
  check.rank("idx", idx, {query.rank()}, "(..., M, k)");
  pairs.selection.k = idx.extent(-1);
  check.index_output("idx", idx, ops::per_point(query, {idx.extent(-1)}), kMaxCloudSize);
  check.output("dist", dist, distance_dtype(query, points.points()), idx.shape());
  return pairs;
}

void find_neighbours(const ConstView& query, const ConstView& points, const CloudPairs& pairs,
                     const Neighbours& out, const Context& context) {
  if (out.indices.size() == 0) return;
  on_device_of(query, [&]<Device D> {
    backend::search<D>(query, points, pairs, out, std::nullopt, context);
  });
}

}  // namespace

void knn(const ConstView& query, const Searched& points, const View& dist, const View& idx,
         Norm norm, const CloudCounts& counts, const Context& context) {
  const ops::Check check("knn", query, context);
  CloudPairs pairs = checked_search(check, query, points, dist, idx, counts);
  pairs.selection.norm = norm;
  find_neighbours(query, points.points(), pairs, {dist, idx}, context);
}

void ball_query(const ConstView& query, const Searched& points, const View& dist, const View& idx,
                const Ball& ball, BallOrder order, const CloudCounts& counts,
                const Context& context) {
  const ops::Check check("ball_query", query, context);
  CloudPairs pairs = checked_search(check, query, points, dist, idx, counts);
  pairs.selection = checked_ball(check, ball, idx.extent(-1), dist.dtype());
  pairs.selection.by_index = order == BallOrder::index;
  find_neighbours(query, points.points(), pairs, {dist, idx}, context);
}

void knn_grad(const ConstView& query, const ConstView& points, const ConstView& idx,
              const ConstView& grad_dist, const std::optional<View>& grad_query,
              const std::optional<View>& grad_points, Norm norm, const CloudCounts& counts,
              const Context& context) {
  const ops::Check check("knn_grad", query, context);
  CloudPairs pairs = checked_search(check, query, points, grad_dist, idx, counts);
  pairs.selection.norm = norm;
  if (grad_query) check.output("grad_query", *grad_query, query.dtype(), query.shape());
  if (grad_points) check.output("grad_points", *grad_points, points.dtype(), points.shape());
  check.sortable("indices", idx.size());
  check.indices("idx", idx, with_slots(pairs.x_to_y, idx.extent(-1)), "points");

  // Chamfer's gradient, with k neighbours one way and none the other.
  const ConstView no_indices(nullptr, DType::int32, {0}, query.device());
  const ConstView no_gradients(nullptr, grad_dist.dtype(), {0}, query.device());
  const ChamferGradSide x = {query, idx, grad_dist, grad_query, idx.extent(-1)};
  const ChamferGradSide y = {points, no_indices, no_gradients, grad_points, 0};
  on_device_of(x.points, [&]<Device D> {
    backend::chamfer_distance_grad<D>(x, y, pairs, grad_dist.dtype(), context);
  });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

Layouts neighbour_layouts(const Arguments& a) {
  const Axes shape = {a.shape("query").first(-1), a.size("k")};
  return {{shape, real_dtype(a, "query", "points")}, {shape, a.dtype("index_dtype")}};
}

const Registration kKnn({
    "knn",
    {array("query"), array("points"), kQueryCounts, kPointCounts, kIndexKey, kCheckIndices,
     kIndexDtype, integer("k"), integer("norm"), kAbsolute},
    {"dist", "idx"},
    neighbour_layouts,
    [](Call& c) {
      knn(c.array("query"), c.searched("points"), c.output("dist"), c.output("idx"), c.norm(),
          c.searched_counts("query_counts", "point_counts"), c.context());
      apply_absolute(c, c.optional_array("query_counts"), "points", "point_counts");
    },
});

const Registration kBallQuery({
    "ball_query",
    {array("query"), array("points"), kQueryCounts, kPointCounts, kIndexKey, kCheckIndices,
     kIndexDtype, integer("k"), number("radius"), number("min_radius"),
     choice("order", "index nearest"), flag("keeps_centre"), kAbsolute},
    {"dist", "idx"},
    neighbour_layouts,
    [](Call& c) {
      ball_query(c.array("query"), c.searched("points"), c.output("dist"), c.output("idx"),
                 {c.number("radius"), c.number("min_radius"), c.flag("keeps_centre")},
                 c.choice<BallOrder>("order"), c.searched_counts("query_counts", "point_counts"),
                 c.context());
      apply_absolute(c, c.optional_array("query_counts"), "points", "point_counts");
    },
});

const Registration kKnnGrad({
    "knn_grad",
    {array("query"), array("points"), kQueryCounts, kPointCounts, indices("idx"),
     array("grad_dist"), integer("norm"), kCheckIndices, flag("for_query"), flag("for_points")},
    {"grad_query", "grad_points"},
    [](const Arguments& a) {
      return Layouts{like_if(a, "query", "for_query"), like_if(a, "points", "for_points")};
    },
    [](Call& c) {
      knn_grad(c.array("query"), c.array("points"), c.array("idx"), c.array("grad_dist"),
               c.output_if("grad_query", "for_query"), c.output_if("grad_points", "for_points"),
               c.norm(), c.counts("query_counts", "point_counts"), c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
