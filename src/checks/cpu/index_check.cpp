#include "checks/cpu/index_check.h"

#include <utility>

#include "checks/simd/index_check.h"

namespace pointkit::cpu {

std::optional<std::int64_t> find_bad_index(const ConstView& indices,
                                           std::span<const Segment> segments,
                                           const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::find_bad_index<isa>; });
  const std::int64_t grain = grain_for(size_of(indices.dtype()));
  return find_first(indices.size(), grain, thread_count(context), [&](Range entries) {
    std::int64_t position = -1;
    for_each_overlap(segments, entries, [&](Segment segment) {
      if (position < 0) position = kernel(source(indices), segment);
    });
    return position;
  });
}

std::optional<std::int64_t> find_beyond_int32(const ConstView& values, const Context& context) {
  const auto* data = values.data<std::int64_t>();
  return find_first(values.size(), grain_for(sizeof(*data)), thread_count(context),
                    [&](Range range) {
                      for (std::int64_t i = range.begin; i < range.end; ++i) {
                        if (!std::in_range<std::int32_t>(data[i])) return i;
                      }
                      return std::int64_t{-1};
                    });
}

}  // namespace pointkit::cpu
