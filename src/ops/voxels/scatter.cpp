#include "pointkit/scatter.h"

#include <algorithm>
#include <array>

#include "checks/on_host.h"
#include "core/dispatch.h"
#include "core/reduce.h"
#include "ops/voxels/backend.h"
#include "ops/voxels/merging.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

void check_sorted(const ops::Check& check, const ConstView& idx, const Context& context) {
  const ops::OnHost on_host(idx, context);
  const std::int64_t position = visit_index(idx.dtype(), [&]<class Index> {
    const auto* first = on_host.view().data<Index>();
    return std::is_sorted_until(first, first + idx.size()) - first;
  });
  if (position == idx.size()) return;
  check.fail("`is_sorted` is set, but ", ops::describe_element("idx", on_host.view(), position - 1),
             " and ", ops::describe_element("idx", on_host.view(), position));
}

}  // namespace

void scatter(const ConstView& values, const ConstView& idx, const ScatterOutputs& out,
             const ScatterOptions& options, const Context& context) {
  const ops::Check check("scatter", values, context);
  ops::check_reducible(check, "values", values, options.reduce);
  check.integers("idx", idx);
  check.rank("idx", idx, {1}, "(n,)");
  if (values.rank() == 0 || values.extent(0) != idx.size()) {
    check.fail("`values` must have a row for each of the ", idx.size(),
               " entries of `idx`, but has shape ", to_string(values.shape()));
  }
  const std::int64_t size = out.y.rank() > 0 ? out.y.extent(0) : 0;
  ops::check_entry_count(check, "entries", idx.size());
  check.sortable("rows", size);
  check.output("y", out.y, values.dtype(), ops::with_rows(size, values));
  if (out.winners) {
    if (!is_extreme(options.reduce)) check.fail("only max and min have winners");
    check.index_output("winners", *out.winners, out.y.shape(), idx.size());
  }
  if (out.counts) check.output("counts", *out.counts, DType::int32, std::array{size});
  const std::array<Segment, 1> all = {{{{0, idx.size()}, {0, size}}}};
  check.indices("idx", idx, all, "the result (size)");
  if (options.is_sorted && check.checks_indices()) check_sorted(check, idx, context);
  if (size == 0 || (out.y.size() == 0 && !out.counts)) return;
  on_device_of(values, [&]<Device D> { backend::scatter<D>(values, idx, out, options, context); });
}

void scatter_grad(const ConstView& grad_y, const ConstView& idx, const View& grad_values,
                  const ScatterGradOptions& options, const Context& context) {
  const ops::Check check("scatter_grad", grad_y, context);
  check.floats("grad_y", grad_y);
  if (grad_y.rank() == 0) check.fail("`grad_y` must be (size, ...), but has shape ()");
  check.integers("idx", idx);
  check.rank("idx", idx, {1, 2}, "(n,) or (B, N)");
  Shape shape = idx.shape();
  shape.insert(shape.end(), grad_y.shape().begin() + 1, grad_y.shape().end());
  check.output("grad_values", grad_values, grad_y.dtype(), shape);
  ops::check_entry_count(check, "rows", grad_y.extent(0));
  const std::array<Segment, 1> all = {{{{0, idx.size()}, {0, grad_y.extent(0)}}}};
  check.indices("idx", idx, all, "grad_y");
  if (grad_values.size() == 0) return;
  const auto require = [&](std::string_view name, const std::optional<ConstView>& array,
                           Extents extents) {
    if (grad_y.size() == 0) return;
    if (!array) check.fail("this reduction needs its ", ops::Name{name});
    check.integers(name, *array);
    check.shape(name, *array, extents);
  };
  if (is_extreme(options.reduce)) require("winners", options.winners, grad_y.shape());
  if (options.reduce == Reduce::mean)
    require("counts", options.counts, std::array{grad_y.extent(0)});
  const ScatterGradOptions used = grad_y.size() > 0 ? options : ScatterGradOptions{};
  on_device_of(
      grad_y, [&]<Device D> { backend::scatter_grad<D>(grad_y, idx, grad_values, used, context); });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kScatter({
    "scatter",
    {array("values"), indices("idx"), integer("size"), kReduce, flag("is_sorted"), kIndexDtype,
     kCheckIndices},
    {"y", "winners", "sizes"},
    [](const Arguments& a) {
      const Axes shape = {a.size("size"), a.shape("values").from(1)};
      const auto reduce = a.choice<Reduce>("reduce");
      return Layouts{{shape, a.dtype("values")},
                     only_if(is_extreme(reduce), {shape, a.dtype("index_dtype")}),
                     only_if(reduce == Reduce::mean, {a.size("size"), DType::int32})};
    },
    [](Call& c) {
      scatter(c.array("values"), c.array("idx"),
              {c.output("y"), c.output_if_any("winners"), c.output_if_any("sizes")},
              {c.choice<Reduce>("reduce"), c.flag("is_sorted")}, c.context());
    },
});

const Registration kScatterGrad({
    "scatter_grad",
    {array("grad_y"), indices("idx"), kReduce, indices("winners").or_none(),
     indices("sizes").or_none(), kCheckIndices},
    {"grad_values"},
    [](const Arguments& a) {
      return Layouts{{{a.shape("idx"), a.shape("grad_y").from(1)}, a.dtype("grad_y")}};
    },
    [](Call& c) {
      scatter_grad(
          c.array("grad_y"), c.array("idx"), c.output("grad_values"),
          {c.choice<Reduce>("reduce"), c.optional_array("winners"), c.optional_array("sizes")},
          c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
