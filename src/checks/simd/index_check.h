#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// The first of the segment's entries whose index is neither -1 nor one of its rows, or -1.
template <Isa>
std::int64_t find_bad_index(Source indices, Segment segment);

}  // namespace pointkit::cpu::simd
