#include "ops/voxels/backend.h"

namespace pointkit::backend {

// Sums on a GPU take a sort in any case, which gives each row its owner.
template <>
std::optional<std::int64_t> add_without_sorting<Device::cuda>(
    const ConstView& /*indices*/, const Survey& /*survey*/, const ConstView& /*values*/,
    const Allocate<CoalesceOutputs>& /*allocate*/, const Context& /*context*/) {
  return std::nullopt;
}

}  // namespace pointkit::backend
