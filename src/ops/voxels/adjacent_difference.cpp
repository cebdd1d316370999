#include "pointkit/adjacent_difference.h"

#include "checks/check.h"
#include "ops/voxels/backend.h"

namespace pointkit {

void adjacent_difference(const ConstView& x, const View& flags, const Context& context) {
  const ops::Check check("adjacent_difference", x, context);
  check.integers("flags", flags);
  check.shape("flags", flags, x.shape());
  on_device_of(x, [&]<Device D> { backend::adjacent_difference<D>(x, flags, context); });
}

}  // namespace pointkit
