#include <array>

#include "core/dispatch.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "engines/sort/cpu/key_set.h"
#include "engines/sort/cpu/keys.h"
#include "ops/voxels/backend.h"

namespace pointkit::backend {

using namespace cpu;

template <>
std::optional<std::int64_t> add_without_sorting<Device::cpu>(
    const ConstView& indices, const Survey& survey, const ConstView& values,
    const Allocate<CoalesceOutputs>& allocate, const Context& context) {
  // Wider sums, all kept at once, would pass the bound on scratch, and the cache.
  constexpr std::int64_t kWidestUnsorted = 4;
  const std::int64_t entry_count = indices.extent(0);
  if (values.size() > kWidestUnsorted * entry_count || !KeySet::suits(entry_count, survey))
    return std::nullopt;
  const KeySet keys(entry_count, survey, keys_of(indices), context);
  const CoalesceOutputs out = allocate(keys.count());
  keys.write_rows(out.indices);
  keys.write_inverse(out.inverse);
  const std::array<Segment, 1> all = {{{{0, entry_count}, {0, keys.count()}}}};
  const std::int64_t width = values.size() / entry_count;
  scatter_add({source(out.inverse), all, width, coalesced_sum(values.dtype())}, context,
              AddRows(source(values), width), RoundSums(target(out.values), width));
  if (out.counts) {
    const auto count = [](const Share& /*share*/, const simd::Picks& picks, Target sums) {
      visit_index(sums.dtype, [&]<class Index> {
        for (int k = 0; k < picks.count; ++k) ++sums.as<Index>()[picks.rows[k]];
      });
    };
    scatter_add({source(out.inverse), all, 1, out.counts->dtype()}, context, count,
                RoundSums(target(*out.counts), 1));
  }
  return keys.count();
}

}  // namespace pointkit::backend
