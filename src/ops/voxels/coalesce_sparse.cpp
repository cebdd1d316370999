#include "pointkit/coalesce_sparse.h"

#include <array>

#include "checks/check.h"
#include "checks/cpu/index_check.h"
#include "checks/on_host.h"
#include "ops/voxels/backend.h"
#include "registry/describe.h"

namespace pointkit {

void coalesce_sparse(std::int64_t unique_len, const ConstView& unique_indices,
                     const ConstView& indices, const ConstView& values, const View& new_indices,
                     const View& new_values, const Context& context) {
  const ops::Check check("coalesce_sparse", values, context);
  if (unique_len < 0) check.fail("`unique_len` must not be negative, but is ", unique_len);
  check.integers("unique_indices", unique_indices);
  check.integers("indices", indices);
  check.summable("values", values);
  check.rank("unique_indices", unique_indices, {1}, "(n,)");
  check.rank("indices", indices, {2}, "(n, m)");
  const std::int64_t count = unique_indices.size();
  const auto check_rows = [&](std::string_view name, const ConstView& array) {
    if (array.rank() > 0 && array.extent(0) == count) return;
    check.fail(ops::Name{name}, " must have a row for each of the ", count,
               " entries of `unique_indices`, but has shape ", to_string(array.shape()));
  };
  check_rows("indices", indices);
  check_rows("values", values);

  check.sortable("entries", count);
  check.sortable("rows", unique_len);

  Shape merged = values.shape();
  merged[0] = unique_len;
  check.output("new_values", new_values, values.dtype(), merged);
  check.integers("new_indices", new_indices);
  check.shape("new_indices", new_indices, std::array{unique_len, indices.extent(1)});
  if (indices.dtype() == DType::int64 && new_indices.dtype() == DType::int32) {
    const ops::OnHost on_host(indices, context);
    if (const auto position = cpu::find_beyond_int32(on_host.view(), context)) {
      check.fail(ops::describe_element("indices", on_host.view(), *position),
                 ", which does not fit int32; use int64");
    }
  }
  const std::array<Segment, 1> all = {{{{0, count}, {0, unique_len}}}};
  check.indices("unique_indices", unique_indices, all, "the result (unique_len)");
  if (new_indices.size() == 0 && new_values.size() == 0) return;
  on_device_of(values, [&]<Device D> {
    backend::coalesce_sparse<D>(unique_indices, indices, values, new_indices, new_values, context);
  });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kCoalesceSparse({
    "coalesce_sparse",
    {integer("unique_len"), indices("unique_indices"), indices("indices"), array("values"),
     kCheckIndices, kIndexDtype},
    {"new_values", "new_indices"},
    [](const Arguments& a) {
      // Sizes from transposed arrays could exhaust memory before the checks name the mistake.
      const Axes& entries = a.shape("unique_indices");
      const bool agree = entries.may_equal(a.shape("indices").first(1)) &&
                         entries.may_equal(a.shape("values").first(1));
      const Size rows = agree ? a.size("unique_len") : 0;
      return Layouts{{{rows, a.shape("values").from(1)}, a.dtype("values")},
                     {{rows, a.shape("indices").at(1)}, a.dtype("index_dtype")}};
    },
    [](Call& c) {
      coalesce_sparse(c.integer("unique_len"), c.array("unique_indices"), c.array("indices"),
                      c.array("values"), c.output("new_indices"), c.output("new_values"),
                      c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
