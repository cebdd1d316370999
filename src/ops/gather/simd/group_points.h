#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "engines/scatter/simd/scatter_add.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

/// Rows of one cloud, and which to take: -1 or one of them.
struct RowSource {
  Source rows;
  std::int64_t channels;
  const std::int32_t* indices;  ///< for gather_planes, null takes row i for entry i
};

/// Entries that gather_planes takes at once: a channel's run is long enough to stream.
constexpr std::int64_t kPlaneTile = 256;

/// out[entry, :] = rows[indices[entry], :]
template <Isa>
void gather_rows(const RowSource& from, Range entries, Target out, bool streaming);

/// out[channel * plane_size + entry] = rows[indices[entry], channel], for at most kPlaneTile
/// entries.
template <Isa>
void gather_planes(const RowSource& from, Range entries, Range channels, Target out,
                   std::int64_t plane_size, bool streaming);

/// The weights have the dtype of the sums.
struct Weighted {
  Source weights;
  std::int64_t slots;
  std::int64_t channels;
};

template <Isa>
void weigh_rows(const RowSource& from, const Weighted& weighted, Range centres, Target y);

/// The gradient of the weights, in the dtype of `products`.
template <Isa>
void multiply_rows(const RowSource& from, const Weighted& weighted, Source grad_y, Range centres,
                   Target products);

/// The `add` of scatter_add for the gradient of the features.
template <Isa>
void add_weighted_rows(const Weighted& weighted, Source grad_y, Range columns, const Picks& picks,
                       Target sums);

}  // namespace pointkit::cpu::simd
