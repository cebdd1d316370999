#pragma once

#include "core/elements.h"
#include "core/range.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// flags[i] = x[i] != x[i - 1] for each i in `range`, which starts above 0.
template <Isa>
void flag_changes(Source x, Range range, Target flags, bool streaming);

}  // namespace pointkit::cpu::simd
