#include "pointkit/absolute.h"
#include "checks/check.h"
#include "engines/stack/backend.h"

namespace pointkit {

void make_absolute(const View& idx, const ConstView& idx_counts, const ConstView& point_counts,
                   std::int64_t point_rows, const Context& context) {
  const ops::Check check("make_absolute", idx, context);
  if (idx.rank() == 0) check.fail("`idx` must have a row for each query, but has shape ()");
  check.index_output("idx", idx, idx.shape(), point_rows);
  const Clouds from = check.stacked("idx_counts", idx_counts, "idx", idx.extent(0));
  const Clouds to = check.stacked("point_counts", point_counts, "points", point_rows);
  (void)check.segments("idx", from, "points", to);
  if (idx.size() == 0) return;
  on_device_of(idx, [&]<Device D> { backend::make_absolute<D>(idx, from, to, context); });
}

}  // namespace pointkit
