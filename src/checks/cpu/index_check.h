#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "pointkit/view.h"
#include "runtime/cpu/parallel.h"

namespace pointkit::cpu {

/// The least position that `find(range)` gives for any part of [0, count); it gives -1 for none.
template <class Find>
std::optional<std::int64_t> find_first(std::int64_t count, std::int64_t grain, int threads,
                                       const Find& find) {
  std::atomic<std::int64_t> least = INT64_MAX;
  parallel_for(count, grain, threads, [&](Range range, int /*worker*/) {
    const std::int64_t position = find(range);
    std::int64_t known = least;
    while (position >= 0 && position < known && !least.compare_exchange_weak(known, position)) {
    }
  });
  const std::int64_t first = least;
  return first == INT64_MAX ? std::nullopt : std::optional(first);
}

/// The first entry whose index is neither -1 nor one of its segment's rows.
std::optional<std::int64_t> find_bad_index(const ConstView& indices,
                                           std::span<const Segment> segments,
                                           const Context& context);

/// The first element of an int64 array that an int32 cannot hold.
std::optional<std::int64_t> find_beyond_int32(const ConstView& values, const Context& context);

}  // namespace pointkit::cpu
