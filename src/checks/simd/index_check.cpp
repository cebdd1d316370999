#include "checks/simd/index_check.h"

#include "core/dispatch.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {

template <>
std::int64_t find_bad_index<kIsa>(Source indices, Segment segment) {
  return visit_index(indices.dtype, [&]<class Index> {
    constexpr Index kLargest = std::numeric_limits<Index>::max();
    const std::int64_t row_count = segment.rows.size();
    const auto last = static_cast<Index>(row_count <= kLargest ? row_count - 1 : kLargest);
    const Index* index = indices.as<Index>();
    std::int64_t i = segment.entries.begin;
    for (; i + kLanes<Index> <= segment.entries.end; i += kLanes<Index>) {
      const auto values = load(index + i);
      if (xsimd::any((values < Vector<Index>(-1)) | (values > Vector<Index>(last)))) break;
    }
    for (; i < segment.entries.end; ++i) {
      if (index[i] < -1 || index[i] > last) return i;
    }
    return std::int64_t{-1};
  });
}

}  // namespace pointkit::cpu::simd
