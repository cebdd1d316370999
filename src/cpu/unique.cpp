#include "cpu/unique.h"

#include <array>

#include "common/dispatch.h"
#include "cpu/key_set.h"
#include "cpu/keys.h"
#include "cpu/scatter_add.h"

namespace pointkit::cpu {
namespace {

// Wider sums, all kept at once, would pass the bound on scratch, and the cache.
constexpr std::int64_t kWidestUnsorted = 4;

std::int64_t add_without_sorting(const ConstView& indices, const Survey& survey,
                                 const ConstView& values, const Allocate<CoalesceOutputs>& allocate,
                                 const Context& context) {
  const std::int64_t entry_count = indices.extent(0);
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

}  // namespace

std::int64_t unique(const ConstView& x, const Survey& survey,
                    const Allocate<UniqueOutputs>& allocate, const Context& context) {
  const Runs runs(x.extent(0), survey, keys_of(x), context);
  const UniqueOutputs out = allocate(runs.count());
  runs.write_first_rows(x, out.values);
  runs.write_inverse(out.inverse);
  runs.write_sizes(out.counts);
  runs.write_first_entries(out.first);
  return runs.count();
}

std::int64_t coalesce(const ConstView& indices, const Survey& survey, const ConstView& values,
                      Reduce reduce, const Allocate<CoalesceOutputs>& allocate,
                      const Context& context) {
  if (reduce == Reduce::sum && values.size() <= kWidestUnsorted * indices.extent(0) &&
      KeySet::suits(indices.extent(0), survey)) {
    return add_without_sorting(indices, survey, values, allocate, context);
  }
  const Runs runs(indices.extent(0), survey, keys_of(indices), context);
  const CoalesceOutputs out = allocate(runs.count());
  runs.write_first_rows(indices, out.indices);
  runs.merge({values, reduce, out.values, out.winners});
  runs.write_inverse(out.inverse);
  if (out.counts) runs.write_sizes(*out.counts);
  return runs.count();
}

}  // namespace pointkit::cpu
