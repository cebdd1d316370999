#pragma once

#include <cstdint>

#include "core/elements.h"
#include "ops/boxes/overlap.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

using SolvedBox = geometry::Box<double>;

/// Turns `count` rows of floats into boxes.
template <Isa>
void make_boxes(Source rows, geometry::BoxFormat format, std::int64_t count, SolvedBox* boxes);

/// Pair i is `a[i]` and `b[i]`; or, where `partners` is given, `a[0]` and `b[partners[i]]`.
struct PairList {
  const SolvedBox* a;
  const SolvedBox* b;
  std::int64_t count;
  const std::int32_t* partners = nullptr;
};

/// The lanes of the widest vector. `out` below has room for a whole number of them.
constexpr std::int64_t kMostPairsAtOnce = 8;

template <Isa>
void measure_boxes(geometry::Measure what, const PairList& pairs, double* out);

/// Rows of `format` for the boxes b: their derivatives, times each pair's weight.
template <Isa>
void differentiate_boxes(geometry::Measure what, const PairList& pairs, const double* weights,
                         geometry::BoxFormat format, double* rows);

}  // namespace pointkit::cpu::simd
