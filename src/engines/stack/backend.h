#pragma once

#include "core/clouds.h"
#include "core/device.h"
#include "pointkit/context.h"

namespace pointkit::backend {

/// `idx` is not empty, and its rows are those of `from`.
template <Device>
void make_absolute(const View& idx, const Clouds& from, const Clouds& to, const Context& context);

}  // namespace pointkit::backend
