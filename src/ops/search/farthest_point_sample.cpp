#include "pointkit/farthest_point_sample.h"
#include "checks/clouds.h"
#include "ops/search/backend.h"
#include "registry/describe.h"

namespace pointkit {

void farthest_point_sample(const ConstView& points, const View& idx, const SampleOptions& options,
                           const Context& context) {
  const ops::Check check("farthest_point_sample", points, context);
  const Clouds clouds = checked_clouds(check, {"points", points, "counts", options.counts});
  const auto for_each_cloud = [&](std::string_view name, const std::vector<std::int64_t>& given,
                                  std::int64_t otherwise) {
    if (!given.empty() && std::ssize(given) != clouds.count) {
      check.fail(ops::Name{name}, " must have one number for each of the ", clouds.count,
                 " clouds, but has ", given.size());
    }
    return given.empty() ? std::vector(clouds.count, otherwise) : given;
  };
  const bool padded = points.rank() == 3;
  check.integers("idx", idx);
  check.rank("idx", idx, {points.rank() - 1}, padded ? "(B, k)" : "(k,)");
  if (padded) check.shape("idx", idx, Shape{clouds.count, idx.extent(1)});
  const auto k = for_each_cloud("k", options.k, idx.size() / larger(clouds.count, 1));
  const std::optional<ConstView> k_view = view(k);
  const Clouds samples = padded ? check.padded("k", k_view, "idx", clouds.count, idx.extent(1))
                                : check.stacked("k", *k_view, "idx", idx.size());
  const auto starts = for_each_cloud("start", options.starts, options.start);
  for (std::int64_t cloud = 0; cloud < clouds.count; ++cloud) {
    const std::int64_t size = clouds.rows.empty() ? clouds.largest() : clouds.rows[cloud].size();
    if (starts[cloud] < 0 || (starts[cloud] >= size && size > 0)) {
      check.fail("`start` is ", starts[cloud], " for cloud ", cloud, ", which has ", size,
                 " points");
    }
  }
  if (idx.size() == 0) return;
  on_device_of(points, [&]<Device D> {
    backend::farthest_point_sample<D>(points, clouds, starts, samples, options.distinct, idx,
                                      context);
  });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kFarthestPointSample({
    "farthest_point_sample",
    {array("points"), counts("counts").or_none(), integer("k"), integers("each_k"),
     integer("start"), integers("each_start"), kCheckIndices, kIndexDtype,
     flag("distinct").with_default(), kAbsolute},
    {"idx"},
    [](const Arguments& a) {
      const Axes& each = a.shape("each_k");
      Size most = each.rank() > 0 ? 0 : a.size("k");
      for (const Size k : each) most = max(most, k);
      if (a.shape("points").rank() == 3)
        return Layouts{{{a.shape("points").first(1), most}, a.dtype("index_dtype")}};
      return Layouts{{each.rank() > 0 ? each.sum() : most * a.shape("counts").product(),
                      a.dtype("index_dtype")}};
    },
    [](Call& c) {
      Shape k = c.integers("each_k");
      farthest_point_sample(c.array("points"), c.output("idx"),
                            {k, c.integer("start"), c.integers("each_start"),
                             c.optional_array("counts"), c.flag("distinct")},
                            c.context());
      if (k.empty()) k.assign(c.shape("counts").product().value(), c.integer("k"));
      apply_absolute(c, view(k), "points", "counts");
    },
});

}  // namespace
}  // namespace pointkit::registry
