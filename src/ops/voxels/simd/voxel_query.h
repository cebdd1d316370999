#pragma once

#include "core/elements.h"
#include "ops/voxels/window_scan.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

struct WindowArrays {
  Source query;  ///< float32 or float64, as `points`
  Source points;
  Source cells;
  Source grid;
  Target idx;
};

template <Isa>
void scan_windows(const WindowScan& scan, const WindowArrays& arrays, Range queries);

}  // namespace pointkit::cpu::simd
