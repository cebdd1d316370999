#pragma once

#include <cstdint>
#include <span>

#include "core/range.h"
#include "pointkit/context.h"

namespace pointkit::cpu {

/// Sorts up to 2^32 - 1 items as simd::sort_items does, in parallel.
/// @return `items` or `spare`, whichever holds the result
std::uint64_t* radix_sort(std::uint64_t* items, std::uint64_t* spare, std::int64_t count,
                          Range bits, const Context& context);

/// Sorts in place each of the lists that `starts` divides the items into. Its last is their number.
void sort_each(std::uint64_t* items, std::uint64_t* spare, std::span<const std::uint32_t> starts,
               Range bits, const Context& context);

}  // namespace pointkit::cpu
