#include "engines/sort/simd/radix_sort.h"

#include <array>
#include <cstring>

#include "runtime/cpu/prefetch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {
namespace {

constexpr std::int64_t kLongestInserted = 24;

// With this many bits more than it takes to number the items, few of them are left tied.
constexpr int kTieBreakingBits = 5;

class Digit {
 public:
  explicit Digit(Range bits) : shift_(bits.begin), mask_((std::uint64_t{1} << bits.size()) - 1) {}

  POINTKIT_INLINE std::uint64_t operator()(std::uint64_t item) const {
    return item >> shift_ & mask_;
  }
  [[nodiscard]] std::int64_t values() const { return static_cast<std::int64_t>(mask_) + 1; }

 private:
  std::int64_t shift_;
  std::uint64_t mask_;
};

}  // namespace

template <>
void count_digits<kIsa>(const std::uint64_t* items, std::int64_t count, Range bits,
                        std::uint32_t* counters) {
  const Digit digit(bits);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) ++counters[digit(items[i])];
}

template <>
void distribute<kIsa>(const std::uint64_t* items, std::int64_t count, Range bits,
                      std::uint32_t* cursors, std::uint64_t* buckets) {
  const Digit digit(bits);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t item = items[i];
    std::uint64_t* place = buckets + cursors[digit(item)]++;
    prefetch(place, kCacheLine);
    *place = item;
  }
}

namespace {

void insertion_sort(std::uint64_t* items, std::int64_t count) {
  for (std::int64_t i = 1; i < count; ++i) {
    const std::uint64_t item = items[i];
    std::int64_t place = i;
    for (; place > 0 && item < items[place - 1]; --place) items[place] = items[place - 1];
    items[place] = item;
  }
}

std::int64_t next_descent(const std::uint64_t* items, Range range) {
  std::int64_t i = range.begin;
  while (i < range.end && items[i - 1] <= items[i]) ++i;
  return i;
}

void sizes_to_cursors(std::uint32_t* counters, std::int64_t count) {
  std::uint32_t start = 0;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint32_t size = counters[i];
    counters[i] = start;
    start += size;
  }
}

POINTKIT_INLINE void move_by_digit(const std::uint64_t* from, std::int64_t count, Digit digit,
                                   std::uint32_t* cursors, std::uint64_t* to) {
  sizes_to_cursors(cursors, digit.values());
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    const std::uint64_t item = from[i];
    to[cursors[digit(item)]++] = item;
  }
}

// Out of line, to keep the counters off the stack of the recursion.
[[gnu::noinline]] void sort_by_two_digits(std::uint64_t* items, std::uint64_t* spare,
                                          std::int64_t count, Range bits) {
  const std::int64_t middle = bits.begin + bits.size() / 2;
  const Digit low({bits.begin, middle});
  const Digit high({middle, bits.end});
  std::array<std::uint32_t, 2 << kMaxDigitBits> counters;
  std::uint32_t* low_counters = counters.data();
  std::uint32_t* high_counters = low_counters + low.values();
  std::memset(low_counters, 0, (low.values() + high.values()) * sizeof(counters[0]));
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i) {
    ++low_counters[low(items[i])];
    ++high_counters[high(items[i])];
  }
  move_by_digit(items, count, low, low_counters, spare);
  move_by_digit(spare, count, high, high_counters, items);
}

[[gnu::noinline]] void sort_by_one_digit(std::uint64_t* items, std::uint64_t* spare,
                                         std::int64_t count, Range bits) {
  std::array<std::uint32_t, 1 << kMaxDigitBits> counters;
  std::memset(counters.data(), 0, Digit(bits).values() * sizeof(counters[0]));
  count_digits<kIsa>(items, count, bits, counters.data());
  move_by_digit(items, count, Digit(bits), counters.data(), spare);
  std::memcpy(items, spare, count * sizeof(items[0]));
}

}  // namespace

template <>
void sort_items<kIsa>(std::uint64_t* items, std::uint64_t* spare, std::int64_t count, Range bits) {
  if (count <= kLongestInserted) return insertion_sort(items, count);
  if (next_descent(items, {1, count}) == count) return;
  const int count_bits = 64 - __builtin_clzll(count);
  const std::int64_t digit_bits = smaller(count_bits, kMaxDigitBits);
  if (bits.size() <= digit_bits) return sort_by_one_digit(items, spare, count, bits);
  if (bits.size() <= 2 * digit_bits) return sort_by_two_digits(items, spare, count, bits);

  // The highest bits settle most of the order. Ties that are out of order are sorted by the rest.
  const std::int64_t rest =
      larger(bits.end - smaller(count_bits + kTieBreakingBits, 2 * digit_bits), 0);
  sort_by_two_digits(items, spare, count, {rest, bits.end});
  for (std::int64_t i = next_descent(items, {1, count}); i < count;
       i = next_descent(items, {i, count})) {
    const std::uint64_t tied = items[i] >> rest;
    std::int64_t first = i - 1;
    while (first > 0 && items[first - 1] >> rest == tied) --first;
    while (i < count && items[i] >> rest == tied) ++i;
    sort_items<kIsa>(items + first, spare, i - first, {bits.begin, rest});
  }
}

}  // namespace pointkit::cpu::simd
