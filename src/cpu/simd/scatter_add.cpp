#include "cpu/simd/scatter_add.h"

#include "common/dispatch.h"
#include "common/range.h"
#include "cpu/prefetch.h"
#include "cpu/simd/add_row.h"

namespace pointkit::cpu::simd {
namespace {

template <class T, class Sum>
void add_picked(const T* values, std::int64_t stride, std::int64_t width, const Picks& picks,
                Sum* sums) {
  const int count = picks.count;
  if (width == 1) {
    for (int k = 0; k < count; ++k) {
      sums[picks.rows[k]] += convert<Sum>(values[picks.entries[k] * stride]);
    }
    return;
  }
  for (int k = 0; k < count; ++k) {
    prefetch(sums + picks.rows[smaller(k + kShortRowsAhead, count - 1)] * width);
    prefetch(values + picks.entries[k] * stride, kStreamAheadBytes);
    add_row(values + picks.entries[k] * stride, width, sums + picks.rows[k] * width);
  }
}

}  // namespace

template <>
void add_rows<kIsa>(Source values, std::int64_t stride, std::int64_t width, const Picks& picks,
                    Target sums) {
  visit_summed(values.dtype, sums.dtype, [&]<class T, class Sum> {
    add_picked(values.as<T>(), stride, width, picks, sums.as<Sum>());
  });
}

}  // namespace pointkit::cpu::simd
