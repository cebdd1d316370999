#include "pointkit/index.h"
#include "cpu/search.h"
#include "cuda/search.h"
#include "ops/clouds.h"

namespace pointkit {
namespace {

std::shared_ptr<const void> copy_of(const ConstView& array,
                                    [[maybe_unused]] const Context& context) {
  if constexpr (cuda::kBuilt) {
    if (array.device() != kHost) return cuda::lasting_copy(array, context);
  }
  const auto* first = array.data<std::byte>();
  auto bytes = std::make_shared<std::vector<std::byte>>(
      first, first + array.size() * size_of(array.dtype()));
  return {bytes, bytes->data()};
}

std::shared_ptr<const void> build_trees([[maybe_unused]] const ops::Check& check,
                                        const ConstView& points, const Clouds& clouds,
                                        const Context& context) {
  if constexpr (cuda::kBuilt) {
    if (check.on_gpu()) return cuda::build_trees(points, clouds, context);
  }
  return cpu::build_trees(points, clouds, context);
}

}  // namespace

Index::Index(const ConstView& points, const std::optional<ConstView>& counts,
             const Context& context) {
  Context checking = context;
  checking.check_indices = true;  // which brings the counts to the host
  const ops::Check check("Index", points, checking);
  const Clouds clouds = checked_clouds(check, {"points", points, "counts", counts});
  const auto memory = copy_of(points, context);
  auto snapshot = std::make_shared<Snapshot>(
      Snapshot{memory,
               ConstView(memory.get(), points.dtype(), points.shape(), points.device()),
               {},
               {},
               {}});
  for (const Range& rows : clouds.rows) snapshot->sizes.push_back(rows.size());
  if (counts) snapshot->counts = view(snapshot->sizes);
  snapshot->trees = build_trees(check, points, clouds, context);
  snapshot_ = std::move(snapshot);
}

Searched::Searched(const Index& index) : points_(&index.snapshot().points), index_(&index) {}

}  // namespace pointkit
