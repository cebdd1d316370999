#include <optional>

#include "checks/check.h"
#include "checks/on_host.h"
#include "ops/pooling/backend.h"
#include "ops/pooling/cpu/window_check.h"
#include "ops/pooling/window.h"
#include "pointkit/adaptive_max_pool3d.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

constexpr std::string_view kInputAxes = "(N, C, D, H, W) or (C, D, H, W)";

void check_pair(const ops::Check& check, std::string_view input_name, const ConstView& input,
                std::string_view pooled_name, const ConstView& pooled) {
  check.rank(input_name, input, {4, 5}, kInputAxes);
  check.rank(pooled_name, pooled, {input.rank()},
             input.rank() == 5 ? "(N, C, Do, Ho, Wo)" : "(C, Do, Ho, Wo)");
  Shape expected = input.shape();
  for (int axis = input.rank() - 3; axis < input.rank(); ++axis) {
    expected[axis] = pooled.extent(axis);
    if (input.extent(axis) == 0) {
      check.fail(ops::Name{input_name}, " must have D, H and W above 0, but has ",
                 to_string(input.shape()));
    }
    if (pooled.extent(axis) >= INT64_MAX / 2 / input.extent(axis)) {
      check.fail("an axis's input and output size must multiply to less than 2^62, but are ",
                 input.extent(axis), " and ", pooled.extent(axis));
    }
  }
  check.shape(pooled_name, pooled, expected);
}

std::string describe_window(const ConstView& input, const ConstView& pooled,
                            std::int64_t position) {
  const Shape place = ops::unravel(position, pooled.shape());
  std::ostringstream text;
  for (int axis = input.rank() - 3; axis < input.rank(); ++axis) {
    const Range window = pool_window(place[axis], input.extent(axis), pooled.extent(axis));
    text << (axis == input.rank() - 3 ? "[" : ", ") << window.begin << ":" << window.end;
  }
  return text.str() + "]";
}

}  // namespace

void adaptive_max_pool3d(const ConstView& x, const View& values, const View& indices,
                         const Context& context, MemoryFormat x_format) {
  const ops::Check check("adaptive_max_pool3d", x, context);
  check.floats("x", x);
  check_pair(check, "x", x, "values", values);
  check.dtype("values", values, {x.dtype()});
  check.index_output("indices", indices, values.shape(),
                     x.extent(-3) * x.extent(-2) * x.extent(-1));
  if (values.size() == 0) return;
  if (x_format != MemoryFormat::packed && x.size() / x.extent(-4) > INT32_MAX)
    check.fail("with channels last, `x` may have 2^31 - 1 elements in each channel");
  on_device_of(x, [&]<Device D> {
    (x_format == MemoryFormat::packed
         ? backend::adaptive_max_pool3d<D>
         : backend::adaptive_max_pool3d_channels_last<D>)(x, values, indices, context);
  });
}

void adaptive_max_pool3d_grad(const ConstView& grad_values, const ConstView& indices,
                              const View& grad_x, const Context& context,
                              MemoryFormat grad_values_format) {
  const ops::Check check("adaptive_max_pool3d_grad", grad_values, context);
  check.floats("grad_values", grad_values);
  check.integers("indices", indices);
  check_pair(check, "the input", grad_x, "grad_values", grad_values);
  check.shape("indices", indices, grad_values.shape());
  check.dtype("grad_x", grad_x, {grad_values.dtype()});
  if (grad_x.size() == 0) return;
  // A GPU gathers within each window, and so need not know whether an index is outside.
  bool all_inside = false;
  if (indices.size() > 0 && (check.checks_indices() || !check.on_gpu())) {
    const ops::OnHost on_host(indices, context);
    const auto outside = cpu::find_outside_window(on_host.view(), grad_x, context);
    all_inside = !outside;
    if (outside && check.checks_indices()) {
      check.fail<IndexError>(ops::describe_element("indices", on_host.view(), *outside),
                             ", which is outside its window ",
                             describe_window(grad_x, indices, *outside));
    }
  }
  on_device_of(grad_values, [&]<Device D> {
    backend::adaptive_max_pool3d_grad<D>(
        grad_values, indices, all_inside,
        grad_values_format == MemoryFormat::packed ? 1 : grad_x.extent(-4), grad_x, context);
  });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kAdaptiveMaxPool3d({
    "adaptive_max_pool3d",
    {array("x").or_channels_last(), integers("output_size"), kIndexDtype},
    {"values", "indices"},
    [](const Arguments& a) {
      constexpr std::int64_t kKeep = -1;
      Axes shape = a.shape("x").first(-3);
      for (int axis = -3; axis < 0; ++axis) {
        const Size size = a.shape("output_size").at(axis).sum();
        shape = {shape, !size.is_symbol() && size.raw() == kKeep ? a.shape("x").at(axis) : size};
      }
      return Layouts{{shape, a.dtype("x")}, {shape, a.dtype("index_dtype")}};
    },
    [](Call& c) {
      adaptive_max_pool3d(c.array("x"), c.output("values"), c.output("indices"), c.context(),
                          c.format("x"));
    },
});

const Registration kAdaptiveMaxPool3dGrad({
    "adaptive_max_pool3d_grad",
    {array("grad_values").or_channels_last(), indices("indices"), kCheckIndices,
     integers("input_shape")},
    {"grad_x"},
    [](const Arguments& a) { return Layouts{{a.shape("input_shape"), a.dtype("grad_values")}}; },
    [](Call& c) {
      adaptive_max_pool3d_grad(c.array("grad_values"), c.array("indices"), c.output("grad_x"),
                               c.context(), c.format("grad_values"));
    },
});

}  // namespace
}  // namespace pointkit::registry
