#pragma once

#include <cstdint>

#include "core/elements.h"
#include "runtime/cpu/interruption.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Writes `count` samples of one table of `size` rows, at least one. `memory` holds `size` doubles.
template <Isa>
void sample_table(Source table, std::int64_t size, std::int64_t count, void* memory, Target samples,
                  Interruption& interruption);

}  // namespace pointkit::cpu::simd
