#include "pointkit/adjacent_difference.h"

#include "checks/check.h"
#include "ops/voxels/backend.h"
#include "registry/describe.h"

namespace pointkit {

void adjacent_difference(const ConstView& x, const View& flags, const Context& context) {
  const ops::Check check("adjacent_difference", x, context);
  check.integers("flags", flags);
  check.shape("flags", flags, x.shape());
  on_device_of(x, [&]<Device D> { backend::adjacent_difference<D>(x, flags, context); });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kAdjacentDifference({
    "adjacent_difference",
    {array("x"), dtype("dtype", "int32 int64")},
    {"flags"},
    [](const Arguments& a) { return Layouts{{a.shape("x"), a.dtype("dtype")}}; },
    [](Call& c) { adjacent_difference(c.array("x"), c.output("flags"), c.context()); },
});

}  // namespace
}  // namespace pointkit::registry
