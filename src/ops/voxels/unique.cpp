#include "pointkit/unique.h"

#include "core/dispatch.h"
#include "ops/voxels/backend.h"
#include "ops/voxels/merging.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

std::int64_t find_distinct(const ops::Check& check, const ConstView& x, bool sorts,
                           const Allocate<UniqueOutputs>& allocate, const Context& context) {
  check.rank("x", x, {1, 2}, "(n,) or (n, m)");
  if (x.rank() == 2 && is_float(x.dtype())) {
    check.fail<TypeError>("`x` must be integers to have its rows compared, but is ",
                          name_of(x.dtype()), " of shape ", to_string(x.shape()));
  }
  Survey survey = ops::survey(check, "x", x, context);
  survey.needs_sort &= sorts;
  const auto checked = [&](std::int64_t rows) -> UniqueOutputs {
    const UniqueOutputs out = allocate(rows);
    check.index_output("inverse", out.inverse, Shape{x.extent(0)}, rows);
    return {check.room("values", out.values, x.dtype(), ops::with_rows(rows, x)), out.inverse,
            check.index_room("counts", out.counts, {rows}),
            check.index_room("first", out.first, {rows})};
  };
  const auto write = [&](const SortedRuns& runs) {
    const UniqueOutputs out = checked(runs.count());
    runs.write_first_rows(x, out.values);
    runs.write_inverse(out.inverse);
    runs.write_sizes(out.counts);
    runs.write_first_entries(out.first);
  };
  return on_device_of(
      x, [&]<Device D> { return backend::sort_rows<D>(x, survey, 0, context, write); });
}

}  // namespace

std::int64_t unique(const ConstView& x, const Allocate<UniqueOutputs>& out,
                    const Context& context) {
  return find_distinct({"unique", x, context}, x, true, out, context);
}

std::int64_t unique(const ConstView& x, const UniqueOutputs& out, const Context& context) {
  return unique(x, ops::given(out), context);
}

std::int64_t unique_consecutive(const ConstView& x, const Allocate<UniqueOutputs>& out,
                                const Context& context) {
  return find_distinct({"unique_consecutive", x, context}, x, false, out, context);
}

std::int64_t unique_consecutive(const ConstView& x, const UniqueOutputs& out,
                                const Context& context) {
  return unique_consecutive(x, ops::given(out), context);
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

Layouts unique_layouts(const Arguments& a) {
  const DType index = a.dtype("index_dtype");
  return {{{a.rows(), a.shape("x").from(1)}, a.dtype("x")},
          {a.shape("x").first(1), index},
          {a.rows(), index},
          {a.rows(), index}};
}

UniqueOutputs unique_outputs(const Call& c) {
  return {c.output("values"), c.output("inverse"), c.output("counts"), c.output("first")};
}

const Registration kUnique({
    "unique",
    {array("x"), kIndexDtype},
    {"values", "inverse", "counts", "first"},
    unique_layouts,
    [](Call& c) { unique(c.array("x"), allocating(c, unique_outputs), c.context()); },
    Rows::found,
});

const Registration kUniqueConsecutive({
    "unique_consecutive",
    {array("x"), kIndexDtype},
    {"values", "inverse", "counts", "first"},
    unique_layouts,
    [](Call& c) { unique_consecutive(c.array("x"), allocating(c, unique_outputs), c.context()); },
    Rows::found,
});

}  // namespace
}  // namespace pointkit::registry
