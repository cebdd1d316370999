#pragma once

#include <cstdint>

#include "pointkit/view.h"

namespace pointkit::cpu {

/// Whether to write an output past the cache.
bool should_stream(const ConstView& output);

}  // namespace pointkit::cpu
