#include "checks/check.h"
#include "ops/search/backend.h"
#include "pointkit/farthest_point_sample.h"
#include "registry/describe.h"

namespace pointkit {

void sample_by_distances(const ConstView& distances, const View& idx, const Context& context) {
  const ops::Check check("sample_by_distances", distances, context);
  check.floats("distances", distances);
  check.rank("distances", distances, {2, 3}, "(N, N) or (B, N, N)");
  Shape shape = distances.shape();
  if (distances.extent(-1) != distances.extent(-2))
    check.fail("`distances` must be square, but has shape ", to_string(shape));
  check.rank("idx", idx, {distances.rank() - 1}, "(k,) or (B, k)");
  shape.pop_back();
  shape.back() = idx.extent(-1);
  check.index_output("idx", idx, shape, distances.extent(-1));
  if (idx.size() == 0) return;
  on_device_of(distances,
               [&]<Device D> { backend::sample_by_distances<D>(distances, idx, context); });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kSampleByDistances({
    "sample_by_distances",
    {array("distances"), integer("k"), kIndexDtype},
    {"idx"},
    [](const Arguments& a) {
      return Layouts{{{a.shape("distances").first(-2), a.size("k")}, a.dtype("index_dtype")}};
    },
    [](Call& c) { sample_by_distances(c.array("distances"), c.output("idx"), c.context()); },
});

}  // namespace
}  // namespace pointkit::registry
