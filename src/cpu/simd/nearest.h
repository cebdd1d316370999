#pragma once

#include "common/elements.h"
#include "common/range.h"
#include "cpu/isa.h"
#include "cpu/spatial_index.h"

namespace pointkit::cpu::simd {

/// For each point in the `blocks` of `queries`, writes the distance to the nearest point of `index`
/// and that point's index, both at the query's own index.
template <Isa>
void find_nearest(const SpatialIndex& index, const SpatialIndex& queries, Range blocks,
                  Target distances, Target indices);

}  // namespace pointkit::cpu::simd
