#include "engines/sort/cpu/radix_sort.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "engines/sort/simd/radix_sort.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/scratch.h"

// One pass over memory splits the items by their highest digit, into buckets that threads then sort
// in their own caches.
namespace pointkit::cpu {
namespace {

constexpr std::int64_t kSortGrain = 8192;
constexpr int kBucketSizeBits = 12;  // 32 KiB of items
constexpr int kFewestDigitBits = 8;

bool is_in_order(const std::uint64_t* items, std::int64_t count, int parts) {
  if (!std::is_sorted(items, items + smaller(count, kSortGrain))) return false;
  std::atomic<bool> in_order = true;
  for_each_part(count, parts, [&](int /*part*/, Range range) {
    if (!std::is_sorted(items + larger(range.begin - 1, 0), items + range.end)) in_order = false;
  });
  return in_order;
}

// Stable. `starts` gets where each bucket begins, and then `count`.
void split_into_buckets(const std::uint64_t* items, std::int64_t count, Range digit, int parts,
                        std::uint64_t* buckets, std::uint32_t* starts, const Context& context) {
  const auto count_digits = for_active_isa([]<Isa isa> { return &simd::count_digits<isa>; });
  const auto distribute = for_active_isa([]<Isa isa> { return &simd::distribute<isa>; });
  const std::int64_t bucket_count = std::int64_t{1} << digit.size();
  const Scratch<std::uint32_t> cursors(context, bucket_count, parts);
  for_each_part(count, parts, [&](int part, Range range) {
    std::fill_n(cursors.data(part), bucket_count, 0);
    count_digits(items + range.begin, range.size(), digit, cursors.data(part));
  });
  std::uint32_t next = 0;
  for (std::int64_t bucket = 0; bucket < bucket_count; ++bucket) {
    starts[bucket] = next;
    for (int part = 0; part < parts; ++part)
      next += std::exchange(cursors.data(part)[bucket], next);
  }
  starts[bucket_count] = next;
  for_each_part(count, parts, [&](int part, Range range) {
    distribute(items + range.begin, range.size(), digit, cursors.data(part), buckets);
  });
}

}  // namespace

void sort_each(std::uint64_t* items, std::uint64_t* spare, std::span<const std::uint32_t> starts,
               Range bits, const Context& context) {
  const auto sort = for_active_isa([]<Isa isa> { return &simd::sort_items<isa>; });
  const int threads = thread_count(context);
  const std::int64_t count = starts.back();
  // A longer one would keep the other threads waiting, or not fit the cache.
  const std::int64_t longest = std::clamp(count / (2 * threads), 8 * kSortGrain, 32 * kSortGrain);
  std::atomic<bool> any_left = false;
  parallel_for(count, kSortGrain, threads, [&](Range range, int /*worker*/) {
    auto start = std::ranges::lower_bound(starts, range.begin);
    std::uint64_t* warm = spare + *start;  // all of this task's lists fit there in turn
    for (; *start < range.end; ++start) {
      const std::int64_t size = start[1] - start[0];
      if (size > longest) {
        any_left = true;
      } else if (size > 1) {
        sort(items + *start, warm, size, bits);
      }
    }
  });
  for (auto start = starts.begin(); any_left && *start < count; ++start) {
    const std::int64_t size = start[1] - start[0];
    if (size <= longest) continue;
    const std::uint64_t* sorted = radix_sort(items + *start, spare + *start, size, bits, context);
    if (sorted != items + *start) std::memcpy(items + *start, sorted, size * sizeof(*items));
  }
}

std::uint64_t* radix_sort(std::uint64_t* items, std::uint64_t* spare, std::int64_t count,
                          Range bits, const Context& context) {
  if (count <= kSortGrain) {
    for_active_isa([]<Isa isa> { return &simd::sort_items<isa>; })(items, spare, count, bits);
    return items;
  }
  const int parts = worker_count(count, kSortGrain, thread_count(context));
  if (is_in_order(items, count, parts)) return items;
  const int count_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
  const std::int64_t digit_bits = smaller(
      bits.size(), std::clamp(count_bits - kBucketSizeBits, kFewestDigitBits, simd::kMaxDigitBits));
  const Range rest = {bits.begin, bits.end - digit_bits};
  const std::int64_t start_count = (std::int64_t{1} << digit_bits) + 1;
  const Scratch<std::uint32_t> starts(context, start_count);
  split_into_buckets(items, count, {rest.end, bits.end}, parts, spare, starts.data(), context);
  if (rest.size() > 0)
    sort_each(spare, items, std::span(starts.data(), start_count), rest, context);
  return spare;
}

}  // namespace pointkit::cpu
