#pragma once

#include "cuda/host.h"

namespace pointkit::cuda {

void adjacent_difference(const ConstView& x, const View& flags, const Context& context);

}  // namespace pointkit::cuda
