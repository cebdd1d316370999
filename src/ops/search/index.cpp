#include "pointkit/index.h"
#include "engines/index/backend.h"
#include "ops/search/snapshot.h"
#include "runtime/backend.h"

namespace pointkit {

Index::Index(const ConstView& points, const std::optional<ConstView>& counts,
             const Context& context, const LastingMemory& device_memory) {
  Context checking = context;
  checking.check_indices = true;  // which brings the counts to the host
  const ops::Check check("Index", points, checking);
  const Clouds clouds = checked_clouds(check, {"points", points, "counts", counts});
  const auto memory = on_device_of(
      points, [&]<Device D> { return backend::lasting_copy<D>(points, device_memory, context); });
  auto snapshot = std::make_shared<Snapshot>(
      Snapshot{memory,
               ConstView(memory.get(), points.dtype(), points.shape(), points.device()),
               {},
               {},
               {}});
  for (const Range& rows : clouds.rows) snapshot->sizes.push_back(rows.size());
  if (counts) snapshot->counts = view(snapshot->sizes);
  snapshot->trees = on_device_of(points, [&]<Device D> {
    return backend::build_trees<D>(points, clouds, device_memory, context);
  });
  snapshot_ = std::move(snapshot);
}

Searched::Searched(const Index& index) : points_(&index.snapshot().points), index_(&index) {}

CloudPairs ops::searched_pairs(const Check& check, const NamedCloud& x, const NamedCloud& y,
                               const Index* index) {
  if (index == nullptr) return checked_pairs(check, x, y);
  if (y.counts)
    check.fail(ops::Name{y.name}, " is an Index, which has its own counts; leave out ",
               ops::Name{y.counts_name});
  CloudPairs pairs =
      checked_pairs(check, x, {y.name, y.points, y.counts_name, index->snapshot().counts});
  // Wider queries need trees of their own dtype, which the search then builds.
  if (distance_dtype(x.points, y.points) == widened(y.points.dtype()))
    pairs.y_trees = index->snapshot().trees.get();
  return pairs;
}

}  // namespace pointkit
