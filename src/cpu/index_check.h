#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cpu/parallel.h"
#include "pointkit/view.h"

namespace pointkit::cpu {

/// The least position that `find(range)` gives for any part of [0, count); it gives -1 for none.
template <class Find>
std::optional<std::int64_t> find_first(std::int64_t count, std::int64_t grain, int threads,
                                       const Find& find) {
  std::vector<std::int64_t> firsts(worker_count(count, grain, threads), INT64_MAX);
  parallel_for(count, grain, threads, [&](Range range, int worker) {
    const std::int64_t position = find(range);
    if (position >= 0) firsts[worker] = std::min(firsts[worker], position);
  });
  const std::int64_t first = std::ranges::min(firsts);
  return first == INT64_MAX ? std::nullopt : std::optional(first);
}

/// The first entry whose index is neither -1 nor one of its segment's rows.
std::optional<std::int64_t> find_bad_index(const ConstView& indices,
                                           std::span<const Segment> segments,
                                           const Context& context);

/// The first element of an int64 array that an int32 cannot hold.
std::optional<std::int64_t> find_beyond_int32(const ConstView& values, const Context& context);

}  // namespace pointkit::cpu
