#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/range.h"
#include "pointkit/context.h"

namespace pointkit::cpu {

constexpr int kMaxThreads = 1024;

/// Bytes that a memory-bound task should move: about 20 microseconds, well above a thread's
/// wake-up.
constexpr std::int64_t kTaskBytes = std::int64_t{256} * 1024;

void set_default_threads(int count);

/// The threads that a call may use.
int thread_count(const Context& context);

/// How many threads parallel_for will use, for sizing what each of them needs.
inline int worker_count(std::int64_t count, std::int64_t grain, int threads) {
  return static_cast<int>(std::clamp<std::int64_t>(ceil_div(count, grain), 1, threads));
}

/// The items of `item_bytes` each that make up one task.
inline std::int64_t grain_for(std::int64_t item_bytes) {
  return ceil_div(kTaskBytes, std::max<std::int64_t>(item_bytes, 1));
}

namespace detail {
using RangeBody = void (*)(const void* body, Range range, int worker);
void run_on_workers(std::int64_t count, std::int64_t grain, int workers, RangeBody call,
                    const void* body);
}  // namespace detail

/// Calls `body(range, worker)` on ranges that cover [0, count) and start at multiples of `grain`.
/// How they are cut depends on timing, so it must not affect a result. `body` must not throw.
template <class Body>
void parallel_for(std::int64_t count, std::int64_t grain, int threads, const Body& body) {
  const int workers = worker_count(count, grain, threads);
  if (workers > 1) {
    const detail::RangeBody call = [](const void* erased, Range range, int worker) {
      (*static_cast<const Body*>(erased))(range, worker);
    };
    detail::run_on_workers(count, grain, workers, call, &body);
  } else if (count > 0) {
    body(Range{0, count}, 0);
  }
}

/// One of `parts` nearly equal ranges that cover [0, size).
inline Range nth_part(std::int64_t size, std::int64_t part, std::int64_t parts) {
  return {size * part / parts, size * (part + 1) / parts};
}

/// Calls `body(part, range)` for each of those in parallel. Unlike the ranges of parallel_for, they
/// are the same in each pass over the data.
template <class Body>
void for_each_part(std::int64_t size, int parts, const Body& body) {
  parallel_for(parts, 1, parts, [&](Range numbers, int /*worker*/) {
    for (auto part = numbers.begin; part < numbers.end; ++part)
      body(static_cast<int>(part), nth_part(size, part, parts));
  });
}

/// The number of the segment that holds `entry`, or else of the first after it.
inline std::int64_t segment_at(std::span<const Segment> segments, std::int64_t entry) {
  const auto is_before = [&](const Segment& segment) { return segment.entries.end <= entry; };
  return std::ranges::partition_point(segments, is_before) - segments.begin();
}

/// Calls `body(segment)` for each segment that has entries in `entries`, cut down to those.
template <class Body>
void for_each_overlap(std::span<const Segment> segments, Range entries, const Body& body) {
  auto segment = segments.begin() + segment_at(segments, entries.begin);
  for (; segment != segments.end() && segment->entries.begin < entries.end; ++segment) {
    const Range overlap = {std::max(segment->entries.begin, entries.begin),
                           std::min(segment->entries.end, entries.end)};
    if (overlap.size() > 0) body(Segment{overlap, segment->rows});
  }
}

}  // namespace pointkit::cpu
