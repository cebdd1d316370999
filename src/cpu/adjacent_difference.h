#pragma once

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit::cpu {

void adjacent_difference(const ConstView& x, const View& flags, const Context& context);

}  // namespace pointkit::cpu
