#include "engines/sort/cpu/keys.h"

#include <algorithm>

#include "runtime/cpu/parallel.h"

namespace pointkit::cpu {

Runs::Pack keys_of(const ConstView& x) {
  return [&x, kernel = for_active_isa([]<Isa isa> { return &simd::pack_rows<isa>; })](
             const simd::Packing& packing) { kernel(source(x), x.size() / x.extent(0), packing); };
}

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
Survey survey_rows<Device::cpu>(const ConstView& x, const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::survey_rows<isa>; });
  const std::int64_t count = x.extent(0);
  const std::int64_t width = x.size() / count;
  const int parts =
      worker_count(count, grain_for(width * size_of(x.dtype())), thread_count(context));
  const Scratch<Span<std::uint64_t>> spans(context, width, parts);
  for_each_part(count, parts, [&](int part, Range rows) {
    std::fill_n(spans.data(part), width, Span<std::uint64_t>{});
    kernel(source(x), width, rows, spans.data(part));
  });
  Survey found = {std::vector<Span<std::uint64_t>>(width)};
  for (int part = 0; part < parts; ++part) {
    for (std::int64_t column = 0; column < width; ++column) {
      found.columns[column].include(spans.data(part)[column]);
    }
  }
  return found;
}

template <>
std::int64_t sort_rows<Device::cpu>(const ConstView& x, const Survey& survey,
                                    std::int64_t /*width*/, const Context& context,
                                    const std::function<void(const SortedRuns&)>& use) {
  const Runs runs(x.extent(0), survey, keys_of(x), context);
  use(runs);
  return runs.count();
}

}  // namespace pointkit::backend

namespace pointkit::cpu {

SortedKeys::SortedKeys(std::span<const std::uint64_t> keys, const Context& context)
    : keys_(view(keys)),
      survey_(keys.empty() ? Survey{} : backend::survey_rows<Device::cpu>(keys_, context)),
      runs_(keys_.size(), survey_, keys_of(keys_), context) {}

}  // namespace pointkit::cpu
