#pragma once

#include <cstdint>

#include "core/range.h"
#include "runtime/cpu/isa.h"

// Items are sorted as whole numbers. Only `bits` are looked at: items must agree in those above,
// and items that agree in these too must already be in order.
namespace pointkit::cpu::simd {

/// The bits of one pass. Its counters, and the lines being filled, stay in the nearest caches.
constexpr int kMaxDigitBits = 11;

/// On one thread. `spare` has room for as many items.
template <Isa>
void sort_items(std::uint64_t* items, std::uint64_t* spare, std::int64_t count, Range bits);

/// Adds one to the counter of each item's digit.
template <Isa>
void count_digits(const std::uint64_t* items, std::int64_t count, Range bits,
                  std::uint32_t* counters);

/// Appends each item to the bucket of its digit, which `cursors` points into.
template <Isa>
void distribute(const std::uint64_t* items, std::int64_t count, Range bits, std::uint32_t* cursors,
                std::uint64_t* buckets);

}  // namespace pointkit::cpu::simd
