#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "engines/scatter/simd/scatter_add.h"
#include "pointkit/clouds.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// One cloud's arguments, with points and gradients in the dtype of the sums.
struct ChamferSide {
  Source points;
  Source indices;
  Source grad_dist;
  std::int64_t row_count;
  std::int64_t slots;
  Norm norm;
};

/// A point takes one short vector, so its sums are padded to whole vectors.
POINTKIT_INLINE std::int64_t padded_dims(std::int64_t dims) { return round_up(dims, 4); }

/// Subtracts from `sums` the terms of the picked points of `other`. Sums start at row `first_row`.
template <Isa>
void subtract_chosen_terms(const ChamferSide& own, const ChamferSide& other, std::int64_t dims,
                           std::int64_t first_row, const Picks& picks, Target sums);

/// Adds each point of `segment.entries` its own terms, and writes the sums to `out`, `dims` a row.
/// That may be `sums` itself.
template <Isa>
void add_own_terms(const ChamferSide& own, const ChamferSide& other, std::int64_t dims,
                   Segment segment, Target sums, Target out);

}  // namespace pointkit::cpu::simd
