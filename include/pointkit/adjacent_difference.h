#pragma once

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// Flags each element that differs from the one before it; the first flag is 0.
///
/// Floats compare by value: -0.0 equals 0.0, and a NaN differs from everything.
/// @param x     any shape and dtype, read as flat
/// @param flags the shape of `x`, int32 or int64
void adjacent_difference(const ConstView& x, const View& flags, const Context& context = {});

}  // namespace pointkit
