#include "engines/scatter/cpu/reducer.h"

#include <cstring>

#include "core/dispatch.h"

namespace pointkit::cpu {

Reducer::Reducer(Source values, std::int64_t width, Reduce reduce, Target out,
                 std::optional<Target> winners)
    : values_(values),
      width_(width),
      reduce_(reduce),
      out_(out),
      winners_(winners),
      add_(values, width),
      round_(out, width),
      improve_(for_active_isa([]<Isa isa> { return &simd::improve_rows<isa>; })) {}

DType Reducer::state_dtype() const {
  return is_extreme(reduce_) ? DType::int32 : coalesced_sum(values_.dtype);
}

void Reducer::add(const Share& share, const simd::Picks& picks, Target state) const {
  if (!is_extreme(reduce_)) return add_(share, picks, state);
  improve_(values_ + share.columns.begin, width_, share.columns.size(), picks,
           reduce_ == Reduce::max, out_ + (share.rows.begin * width_ + share.columns.begin),
           state.as<std::int32_t>());
}

void Reducer::finish(const Share& share, Target state, const std::int32_t* sizes) const {
  if (is_extreme(reduce_)) return finish_extremes(share, state.as<std::int32_t>());
  if (reduce_ == Reduce::mean) {
    visit_real(state.dtype, [&]<class Sum> {
      const std::int64_t columns = share.columns.size();
      Sum* sums = state.as<Sum>();
      for (auto row = share.rows.begin; row < share.rows.end; ++row, sums += columns) {
        if (sizes[row] <= 1) continue;
        const auto size = static_cast<Sum>(sizes[row]);
        for (std::int64_t column = 0; column < columns; ++column) sums[column] /= size;
      }
    });
  }
  round_(share, state);
}

void Reducer::finish_extremes(const Share& share, const std::int32_t* marks) const {
  const std::int64_t columns = share.columns.size();
  for (auto row = share.rows.begin; row < share.rows.end; ++row, marks += columns) {
    const std::int64_t first = row * width_ + share.columns.begin;
    if (*marks == 0) std::memset((out_ + first).data, 0, columns * size_of(out_.dtype));
    if (!winners_) continue;
    visit_index(winners_->dtype, [&]<class Index> {
      Index* winners = winners_->as<Index>() + first;
      for (std::int64_t column = 0; column < columns; ++column) winners[column] = marks[column] - 1;
    });
  }
}

}  // namespace pointkit::cpu
