#include "pointkit/group_points.h"
#include "checks/clouds.h"
#include "ops/gather/backend.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

void check_features(const ops::Check& check, std::string_view name, const ConstView& features,
                    bool channels_first) {
  if (channels_first) return check.rank(name, features, {3}, "(B, C, N) with channels_first");
  check.rank(name, features, {2, 3}, "(N, C) or (B, N, C)");
}

Gather checked_gather(const ops::Check& check, const ConstView& features, const ConstView& idx,
                      bool has_slots, const GatherOptions& options) {
  const auto& [channels_first, counts] = options;
  check_features(check, "features", features, channels_first);
  const bool padded = features.rank() == 3;
  check.integers("idx", idx);
  check.rank("idx", idx, {features.rank() - (has_slots ? 0 : 1)},
             has_slots ? (padded ? "(B, M, S)" : "(M, S)") : (padded ? "(B, M)" : "(M,)"));
  if (!padded) check.both_counts("query_counts", counts.x, "point_counts", counts.y);
  const auto clouds_of = [&](std::string_view name, const std::optional<ConstView>& given,
                             std::string_view array_name, const ConstView& array, int axis) {
    if (padded) return check.padded(name, given, array_name, array.extent(0), array.extent(axis));
    return given ? check.stacked(name, *given, array_name, array.extent(0))
                 : Clouds::single(array.extent(0));
  };
  Gather gather = {
      clouds_of("point_counts", counts.y, "features", features, channels_first ? 2 : 1),
      clouds_of("query_counts", counts.x, "idx", idx, 1), has_slots ? idx.extent(-1) : 1,
      features.extent(channels_first ? 1 : -1), channels_first};
  check.cloud_size(gather.features);
  check.indices(
      "idx", idx,
      with_slots(check.segments("idx", gather.centres, "features", gather.features), gather.slots),
      "features");
  return gather;
}

// `shape` with the channels where the layout has them.
Shape with_channels(Extents shape, const Gather& gather) {
  Shape result(shape.begin(), shape.end());
  result.insert(gather.channels_first ? result.begin() + 1 : result.end(), gather.channels);
  return result;
}

Shape grouped_shape(const ConstView& idx, const Gather& gather, std::int64_t first_channel) {
  Shape shape = idx.shape();
  shape.insert(gather.channels_first ? shape.begin() + 1 : shape.end() - 1,
               first_channel + gather.channels);
  return shape;
}

Gather checked_weighted(const ops::Check& check, const ConstView& features, const ConstView& idx,
                        const ConstView& weights, std::string_view y_name, const ConstView& y,
                        const GatherOptions& options) {
  check.floats("features", features);
  Gather gather = checked_gather(check, features, idx, true, options);
  check.floats("weights", weights);
  check.shape("weights", weights, idx.shape());
  check.output(y_name, y, features.dtype(), with_channels(ops::per_point(idx), gather));
  return gather;
}

void check_scatter(const ops::Check& check, const ConstView& idx, const Gather& gather) {
  check.sortable("indices", idx.size());
  check.sortable("rows of features", gather.features.row_count);
}

void run_gather(std::string_view name, const ConstView& features, const ConstView& idx,
                bool has_slots, const View& y, const GatherOptions& options,
                const Context& context) {
  const ops::Check check(name, features, context);
  const Gather gather = checked_gather(check, features, idx, has_slots, options);
  check.output("y", y, features.dtype(), with_channels(idx.shape(), gather));
  if (y.size() == 0) return;
  on_device_of(features, [&]<Device D> {
    (size_of(y.dtype()) == 1 ? backend::group_bytes<D>
                             : backend::group_points<D>)(features, idx, gather, y, context);
  });
}

void run_gather_grad(std::string_view name, const ConstView& grad_y, const ConstView& idx,
                     bool has_slots, const View& grad_features,
                     std::optional<std::int64_t> first_channel, const GatherOptions& options,
                     const Context& context) {
  const ops::Check check(name, grad_y, context);
  check.floats("grad_y", grad_y);
  check.rank("grad_y", grad_y, {idx.rank() + 1}, "(..., C), one axis more than idx");
  const Gather gather = checked_gather(check, grad_features, idx, has_slots, options);
  if (first_channel && !in_range(*first_channel, kMaxCloudSize))
    check.fail("`first_channel` is ", *first_channel);
  check.output("grad_y", grad_y, grad_features.dtype(),
               first_channel ? grouped_shape(idx, gather, *first_channel)
                             : with_channels(idx.shape(), gather));
  check_scatter(check, idx, gather);
  if (grad_features.size() == 0) return;
  const auto groups = first_channel || gather.channels_first
                          ? std::optional(Groups::of(gather, first_channel.value_or(0)))
                          : std::nullopt;
  on_device_of(grad_y, [&]<Device D> {
    backend::group_points_grad<D>(grad_y, groups, idx, gather, grad_features, context);
  });
}

}  // namespace

void gather_points(const ConstView& features, const ConstView& idx, const View& y,
                   const GatherOptions& options, const Context& context) {
  run_gather("gather_points", features, idx, false, y, options, context);
}

void group_points(const ConstView& features, const ConstView& idx, const View& y,
                  const GatherOptions& options, const Context& context) {
  run_gather("group_points", features, idx, true, y, options, context);
}

void weighted_gather(const ConstView& features, const ConstView& idx, const ConstView& weights,
                     const View& y, const GatherOptions& options, const Context& context) {
  const ops::Check check("weighted_gather", features, context);
  const Gather gather = checked_weighted(check, features, idx, weights, "y", y, options);
  if (y.size() == 0) return;
  on_device_of(features, [&]<Device D> {
    backend::weighted_gather<D>(features, idx, weights, gather, y, context);
  });
}

void query_and_group(const ConstView& query, const ConstView& points,
                     const std::optional<ConstView>& features, const View& grouped, const View& idx,
                     const Ball& ball, bool normalize, const GatherOptions& options,
                     const Context& context) {
  const ops::Check check("query_and_group", query, context);
  const auto& [channels_first, counts] = options;
  CloudPairs pairs = checked_pairs(check, {"query", query, "query_counts", counts.x},
                                   {"points", points, "point_counts", counts.y});
  if (channels_first) check.rank("query", query, {3}, "(B, M, D) with channels_first");
  if (features) check.floats("features", *features);
  if (features) check_features(check, "features", *features, channels_first);
  check.rank("idx", idx, {query.rank()}, "(..., M, k)");
  const Gather gather = {pairs.y, pairs.x, idx.extent(-1),
                         features ? features->extent(channels_first ? 1 : -1) : 0, channels_first};
  if (features) check.shape("features", *features, with_channels(ops::per_point(points), gather));
  check.index_output("idx", idx, ops::per_point(query, {gather.slots}), kMaxCloudSize);
  check.output("grouped", grouped, features.value_or(points).dtype(),
               grouped_shape(idx, gather, pairs.dims));
  pairs.selection = checked_ball(check, ball, gather.slots, distance_dtype(query, points));
  if (idx.size() == 0) return;
  const double unit = normalize ? ball.radius : 1;
  on_device_of(query, [&]<Device D> {
    backend::query_and_group<D>(query, points, features, pairs, gather, unit, grouped, idx,
                                context);
  });
}

void gather_points_grad(const ConstView& grad_y, const ConstView& idx, const View& grad_features,
                        const GatherOptions& options, const Context& context) {
  run_gather_grad("gather_points_grad", grad_y, idx, false, grad_features, std::nullopt, options,
                  context);
}

void group_points_grad(const ConstView& grad_y, const ConstView& idx, const View& grad_features,
                       std::optional<std::int64_t> first_channel, const GatherOptions& options,
                       const Context& context) {
  run_gather_grad("group_points_grad", grad_y, idx, true, grad_features, first_channel, options,
                  context);
}

void weighted_gather_grad(const ConstView& features, const ConstView& idx, const ConstView& weights,
                          const ConstView& grad_y, const std::optional<View>& grad_features,
                          const std::optional<View>& grad_weights, const GatherOptions& options,
                          const Context& context) {
  const ops::Check check("weighted_gather_grad", features, context);
  const Gather gather = checked_weighted(check, features, idx, weights, "grad_y", grad_y, options);
  if (grad_features)
    check.output("grad_features", *grad_features, features.dtype(), features.shape());
  if (grad_weights) check.output("grad_weights", *grad_weights, weights.dtype(), weights.shape());
  check_scatter(check, idx, gather);
  on_device_of(features, [&]<Device D> {
    backend::weighted_gather_grad<D>(features, idx, weights, grad_y, gather, grad_features,
                                     grad_weights, context);
  });
}

void query_and_group_grad(const ConstView& query, const ConstView& points, const ConstView& idx,
                          const ConstView& grad_grouped, const GroupedGradients& out, double unit,
                          const GatherOptions& options, const Context& context) {
  const ops::Check check("query_and_group_grad", query, context);
  const auto& [channels_first, counts] = options;
  const CloudPairs pairs = checked_pairs(check, {"query", query, "query_counts", counts.x},
                                         {"points", points, "point_counts", counts.y});
  if (channels_first) check.rank("query", query, {3}, "(B, M, D) with channels_first");
  check.integers("idx", idx);
  check.rank("idx", idx, {query.rank()}, "(..., M, k)");
  check.shape("idx", idx, ops::per_point(query, {idx.extent(-1)}));
  check.floats("grad_grouped", grad_grouped);
  check.rank("grad_grouped", grad_grouped, {idx.rank() + 1}, "that of grouped");
  const std::int64_t channels =
      larger(grad_grouped.extent(channels_first ? 1 : -2) - pairs.dims, 0);
  const Gather gather = {pairs.y, pairs.x, idx.extent(-1), channels, channels_first};
  check.shape("grad_grouped", grad_grouped, grouped_shape(idx, gather, pairs.dims));
  if (out.query) check.output("grad_query", *out.query, query.dtype(), query.shape());
  if (out.points) check.output("grad_points", *out.points, points.dtype(), points.shape());
  if (out.features) {
    check.output("grad_features", *out.features, grad_grouped.dtype(),
                 with_channels(ops::per_point(points), gather));
  }
  check.indices("idx", idx, with_slots(pairs.x_to_y, gather.slots), "points");
  check_scatter(check, idx, gather);
  const auto if_any = [](const std::optional<View>& array) {
    return array && array->size() > 0 ? array : std::nullopt;
  };
  const DType sum_dtype =
      grad_grouped.dtype() == DType::float64 ? DType::float64 : distance_dtype(query, points);
  on_device_of(query, [&]<Device D> {
    backend::query_and_group_grad<D>(query, idx, grad_grouped, gather, unit, sum_dtype,
                                     {if_any(out.query), if_any(out.points), if_any(out.features)},
                                     context);
  });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

/// Every gather has two arrays, these four, and then its own.
std::vector<Parameter> gather_parameters(Parameter first, Parameter second,
                                         std::initializer_list<Parameter> own = {}) {
  std::vector all = {first,        second, kQueryCounts, kPointCounts, flag("channels_first"),
                     kCheckIndices};
  all.insert(all.end(), own);
  return all;
}

GatherOptions gather_options(const Call& c) {
  return {c.flag("channels_first"), c.counts("query_counts", "point_counts")};
}

Axes channels_of(const Arguments& a, std::string_view name) {
  return a.shape(name).at(a.flag("channels_first") ? 1 : -1);
}

/// `rows` with the channels where the layout has them.
Axes with_channels(const Arguments& a, const Axes& rows, const Axes& channels) {
  return a.flag("channels_first") ? Axes{rows.first(1), channels, rows.from(1)}
                                  : Axes{rows, channels};
}

Layouts gathered(const Arguments& a, const Axes& rows) {
  return {{with_channels(a, rows, channels_of(a, "features")), a.dtype("features")}};
}

const Registration kGatherPoints({
    "gather_points",
    gather_parameters(array("features"), indices("idx")),
    {"y"},
    [](const Arguments& a) { return gathered(a, a.shape("idx")); },
    [](Call& c) {
      gather_points(c.array("features"), c.array("idx"), c.output("y"), gather_options(c),
                    c.context());
    },
});

const Registration kGroupPoints({
    "group_points",
    gather_parameters(array("features"), indices("idx")),
    {"y"},
    [](const Arguments& a) { return gathered(a, a.shape("idx")); },
    [](Call& c) {
      group_points(c.array("features"), c.array("idx"), c.output("y"), gather_options(c),
                   c.context());
    },
});

const Registration kWeightedGather({
    "weighted_gather",
    gather_parameters(array("features"), indices("idx"), {array("weights")}),
    {"y"},
    [](const Arguments& a) { return gathered(a, a.shape("idx").first(-1)); },
    [](Call& c) {
      weighted_gather(c.array("features"), c.array("idx"), c.array("weights"), c.output("y"),
                      gather_options(c), c.context());
    },
});

const Registration kQueryAndGroup({
    "query_and_group",
    gather_parameters(array("query"), array("points"),
                      {array("features").or_none(), number("radius"), number("min_radius"),
                       integer("k"), flag("normalize"), kIndexDtype}),
    {"grouped", "idx"},
    [](const Arguments& a) {
      const Size channels = a.shape("query").at(-1).sum() + channels_of(a, "features").sum();
      const Axes centres = a.shape("query").first(-1);
      return Layouts{{{with_channels(a, centres, channels), a.size("k")},
                      a.dtype(a.has("features") ? "features" : "points")},
                     {{centres, a.size("k")}, a.dtype("index_dtype")}};
    },
    [](Call& c) {
      query_and_group(c.array("query"), c.array("points"), c.optional_array("features"),
                      c.output("grouped"), c.output("idx"),
                      {c.number("radius"), c.number("min_radius")}, c.flag("normalize"),
                      gather_options(c), c.context());
    },
});

const Registration kGatherPointsGrad({
    "gather_points_grad",
    gather_parameters(array("grad_y"), indices("idx"), {integer("num_points")}),
    {"grad_features"},
    [](const Arguments& a) {
      const Axes rows = {a.shape("grad_y").first(-2), a.size("num_points")};
      return Layouts{{with_channels(a, rows, channels_of(a, "grad_y")), a.dtype("grad_y")}};
    },
    [](Call& c) {
      gather_points_grad(c.array("grad_y"), c.array("idx"), c.output("grad_features"),
                         gather_options(c), c.context());
    },
});

const Registration kGroupPointsGrad({
    "group_points_grad",
    gather_parameters(array("grad_y"), indices("idx"),
                      {integers("features_shape"), integer("first_channel").or_none()}),
    {"grad_features"},
    [](const Arguments& a) { return Layouts{{a.shape("features_shape"), a.dtype("grad_y")}}; },
    [](Call& c) {
      group_points_grad(c.array("grad_y"), c.array("idx"), c.output("grad_features"),
                        c.optional_integer("first_channel"), gather_options(c), c.context());
    },
});

const Registration kWeightedGatherGrad({
    "weighted_gather_grad",
    gather_parameters(array("features"), indices("idx"),
                      {array("weights"), array("grad_y"), flag("for_features"),
                       flag("for_weights")}),
    {"grad_features", "grad_weights"},
    [](const Arguments& a) {
      return Layouts{like_if(a, "features", "for_features"), like_if(a, "weights", "for_weights")};
    },
    [](Call& c) {
      weighted_gather_grad(c.array("features"), c.array("idx"), c.array("weights"),
                           c.array("grad_y"), c.output_if("grad_features", "for_features"),
                           c.output_if("grad_weights", "for_weights"), gather_options(c),
                           c.context());
    },
});

const Registration kQueryAndGroupGrad({
    "query_and_group_grad",
    gather_parameters(array("query"), array("points"),
                      {indices("idx"), array("grad_grouped"), number("unit"), flag("for_query"),
                       flag("for_points"), flag("for_features")}),
    {"grad_query", "grad_points", "grad_features"},
    [](const Arguments& a) {
      const Size all = a.shape("grad_grouped").at(a.flag("channels_first") ? 1 : -2).sum();
      const Axes features = with_channels(a, a.shape("points").first(-1),
                                          max(all - a.shape("query").at(-1).sum(), 0));
      return Layouts{like_if(a, "query", "for_query"), like_if(a, "points", "for_points"),
                     only_if(a.flag("for_features"), {features, a.dtype("grad_grouped")})};
    },
    [](Call& c) {
      query_and_group_grad(
          c.array("query"), c.array("points"), c.array("idx"), c.array("grad_grouped"),
          {c.output_if("grad_query", "for_query"), c.output_if("grad_points", "for_points"),
           c.output_if("grad_features", "for_features")},
          c.number("unit"), gather_options(c), c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
