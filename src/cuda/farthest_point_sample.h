#pragma once

#include <cstdint>
#include <span>

#include "common/clouds.h"
#include "cuda/host.h"

namespace pointkit::cuda {

void farthest_point_sample(const ConstView& points, const Clouds& clouds,
                           std::span<const std::int64_t> starts, const Clouds& samples,
                           const View& idx, const Context& context);

}  // namespace pointkit::cuda
