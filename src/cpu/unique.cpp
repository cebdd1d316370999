#include "cpu/unique.h"

#include "cpu/keys.h"

namespace pointkit::cpu {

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
  const Runs runs(indices.extent(0), survey, keys_of(indices), context);
  const CoalesceOutputs out = allocate(runs.count());
  runs.write_first_rows(indices, out.indices);
  runs.merge({values, reduce, out.values, out.winners});
  runs.write_inverse(out.inverse);
  if (out.counts) runs.write_sizes(*out.counts);
  return runs.count();
}

}  // namespace pointkit::cpu
