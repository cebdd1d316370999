#include "pointkit/coalesce.h"

#include <optional>
#include <string>

#include "checks/on_host.h"
#include "core/dispatch.h"
#include "core/reduce.h"
#include "ops/voxels/backend.h"
#include "ops/voxels/merging.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

/// Describes the first coordinate outside `allowed(column)`. The survey tells whether there is one.
template <class Allowed>
std::optional<std::string> find_outside(const ConstView& indices, const Survey& survey,
                                        const Allowed& allowed, const Context& context) {
  const auto is_outside = [&](std::int64_t column, Span<std::uint64_t> ordinals) {
    const Range range = allowed(column);
    return ordinals.low < ordinal(range.begin, 0) || ordinals.high >= ordinal(range.end, 0);
  };
  for (std::int64_t column = 0; column < std::ssize(survey.columns); ++column) {
    if (!is_outside(column, survey.columns[column])) continue;
    const ops::OnHost on_host(indices, context);
    for (std::int64_t i = column; i < indices.size(); i += indices.extent(1)) {
      const std::uint64_t found = ordinal(ops::integer_at(on_host.view(), i), 0);
      if (is_outside(column, {found, found}))
        return ops::describe_element("indices", on_host.view(), i);
    }
  }
  return std::nullopt;
}

}  // namespace

std::int64_t coalesce(const ConstView& indices, const ConstView& values,
                      const Allocate<CoalesceOutputs>& out, const CoalesceOptions& options,
                      const Context& context) {
  const ops::Check check("coalesce", values, context);
  check.integers("indices", indices);
  check.rank("indices", indices, {2}, "(n, m)");
  ops::check_reducible(check, "values", values, options.reduce);
  if (values.rank() == 0 || values.extent(0) != indices.extent(0)) {
    check.fail("`indices` and `values` must both have a row for each entry, but have shapes ",
               to_string(indices.shape()), " and ", to_string(values.shape()));
  }
  const Survey survey = ops::survey(check, "indices", indices, context);
  if (options.extents) {
    const Shape& extents = *options.extents;
    check.shape("indices", indices, Shape{indices.extent(0), std::ssize(extents)});
    const auto inside = [&](std::int64_t column) { return Range{0, extents[column]}; };
    if (const auto outside = find_outside(indices, survey, inside, context)) {
      check.fail<IndexError>(*outside, " (by entry and axis), which is outside the size ",
                             to_string(extents));
    }
  }
  const auto checked = [&](std::int64_t rows) -> CoalesceOutputs {
    const CoalesceOutputs given = out(rows);
    if (given.indices.dtype() == DType::int32) {
      const auto fits = [](std::int64_t /*column*/) { return Range{INT32_MIN, INT32_MAX + 1L}; };
      if (const auto outside = find_outside(indices, survey, fits, context)) {
        check.fail(*outside, ", which does not fit int32; use int64");
      }
    }
    check.index_output("inverse", given.inverse, Shape{indices.extent(0)}, rows);
    const Shape merged = ops::with_rows(rows, values);
    return {check.index_room("the new indices", given.indices, ops::with_rows(rows, indices)),
            check.room("the new values", given.values, values.dtype(), merged), given.inverse,
            given.counts ? std::optional(check.index_room("counts", *given.counts, {rows}))
                         : std::nullopt,
            ops::winners_room(check, given.winners, options.reduce, merged)};
  };
  const auto write = [&](const SortedRuns& runs) {
    const CoalesceOutputs merged = checked(runs.count());
    runs.write_first_rows(indices, merged.indices);
    runs.merge({values, options.reduce, merged.values, merged.winners});
    runs.write_inverse(merged.inverse);
    if (merged.counts) runs.write_sizes(*merged.counts);
  };
  return on_device_of(values, [&]<Device D> {
    if (options.reduce == Reduce::sum) {
      if (const auto rows =
              backend::add_without_sorting<D>(indices, survey, values, checked, context))
        return *rows;
    }
    return backend::sort_rows<D>(indices, survey, values.size() / larger(values.extent(0), 1),
                                 context, write);
  });
}

std::int64_t coalesce(const ConstView& indices, const ConstView& values, const CoalesceOutputs& out,
                      const CoalesceOptions& options, const Context& context) {
  return coalesce(indices, values, ops::given(out), options, context);
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

CoalesceOutputs coalesce_outputs(const Call& c) {
  return {c.output("new_indices"), c.output("new_values"), c.output("inverse"),
          c.output_if_any("sizes"), c.output_if_any("winners")};
}

const Registration kCoalesce({
    "coalesce",
    {indices("indices"), array("values"), kReduce, integers("extents").or_none(), kIndexDtype},
    {"new_values", "new_indices", "inverse", "sizes", "winners"},
    [](const Arguments& a) {
      const Axes merged = {a.rows(), a.shape("values").from(1)};
      const DType index = a.dtype("index_dtype");
      const auto reduce = a.choice<Reduce>("reduce");
      return Layouts{{merged, a.dtype("values")},
                     {{a.rows(), a.shape("indices").from(1)}, index},
                     {a.shape("indices").first(1), index},
                     only_if(reduce == Reduce::mean, {a.rows(), index}),
                     only_if(is_extreme(reduce), {merged, DType::int32})};
    },
    [](Call& c) {
      coalesce(c.array("indices"), c.array("values"), allocating(c, coalesce_outputs),
               {c.choice<Reduce>("reduce"), c.optional_integers("extents")}, c.context());
    },
    Rows::found,
});

}  // namespace
}  // namespace pointkit::registry
