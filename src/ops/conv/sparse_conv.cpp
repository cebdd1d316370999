#include "pointkit/sparse_conv.h"

#include <array>
#include <functional>
#include <numeric>

#include "checks/entries.h"
#include "ops/conv/backend.h"
#include "registry/describe.h"

namespace pointkit {
namespace {

Convolution checked_convolution(const ops::Check& check, const ConstView& features,
                                const ConstView& weight, const ConstView& idx) {
  check.floats("features", features);
  check.floats("weight", weight);
  check.integers("idx", idx);
  check.rank("features", features, {2}, "(N, C_in)");
  check.rank("idx", idx, {2}, "(M, K)");
  const Shape& shape = weight.shape();
  if (weight.rank() < 3 || weight.extent(-1) != features.extent(1) ||
      std::accumulate(shape.begin() + 1, shape.end() - 1, std::uint64_t{1}, std::multiplies()) !=
          static_cast<std::uint64_t>(idx.extent(1))) {
    check.fail("`weight` must be (C_out, *kernel_size, C_in), with the ", idx.extent(1),
               " positions of `idx` and the ", features.extent(1),
               " channels of `features`, but has shape ", to_string(shape));
  }
  const Convolution conv = {features, weight, idx};
  ops::check_entry_count(check, "rows of features", conv.inputs());
  ops::check_entry_count(check, "rows of idx", conv.outputs());
  const std::array<Segment, 1> all = {{{{0, idx.size()}, {0, conv.inputs()}}}};
  check.indices("idx", idx, all, "features");
  return conv;
}

}  // namespace

void sparse_conv(const ConstView& features, const ConstView& weight, const ConstView& idx,
                 const std::optional<ConstView>& bias, const View& y, const Context& context) {
  const ops::Check check("sparse_conv", features, context);
  const Convolution conv = checked_convolution(check, features, weight, idx);
  if (bias) {
    check.floats("bias", *bias);
    check.shape("bias", *bias, std::array{conv.channels_out()});
  }
  check.output("y", y, features.dtype(), std::array{conv.outputs(), conv.channels_out()});
  if (y.size() == 0) return;
  on_device_of(features, [&]<Device D> { backend::sparse_conv<D>(conv, bias, y, context); });
}

void sparse_conv_grad(const ConstView& features, const ConstView& weight, const ConstView& idx,
                      const ConstView& grad_y, const ConvGradients& out, const Context& context) {
  const ops::Check check("sparse_conv_grad", features, context);
  const Convolution conv = checked_convolution(check, features, weight, idx);
  check.floats("grad_y", grad_y);
  check.shape("grad_y", grad_y, std::array{conv.outputs(), conv.channels_out()});
  check.sortable("indices", idx.size());
  const auto wanted = [&](std::string_view name, const std::optional<View>& grad, Extents shape) {
    if (!grad) return grad;
    check.floats(name, *grad);
    check.shape(name, *grad, shape);
    return grad->size() > 0 ? grad : std::nullopt;
  };
  const ConvGradients checked = {wanted("grad_features", out.features, features.shape()),
                                 wanted("grad_weight", out.weight, weight.shape()),
                                 wanted("grad_bias", out.bias, std::array{conv.channels_out()})};
  on_device_of(features,
               [&]<Device D> { backend::sparse_conv_grad<D>(conv, grad_y, checked, context); });
}

}  // namespace pointkit

namespace pointkit::registry {
namespace {

const Registration kSparseConv({
    "sparse_conv",
    {array("features"), array("weight"), indices("idx"), array("bias").or_none(), kCheckIndices},
    {"y"},
    [](const Arguments& a) {
      return Layouts{{{a.shape("idx").first(1), a.shape("weight").first(1)}, a.dtype("features")}};
    },
    [](Call& c) {
      sparse_conv(c.array("features"), c.array("weight"), c.array("idx"), c.optional_array("bias"),
                  c.output("y"), c.context());
    },
});

const Registration kSparseConvGrad({
    "sparse_conv_grad",
    {array("features"), array("weight"), indices("idx"), array("grad_y"), kCheckIndices,
     flag("for_features"), flag("for_weight"), flag("for_bias")},
    {"grad_features", "grad_weight", "grad_bias"},
    [](const Arguments& a) {
      return Layouts{like_if(a, "features", "for_features"), like_if(a, "weight", "for_weight"),
                     only_if(a.flag("for_bias"), {a.shape("weight").first(1), a.dtype("weight")})};
    },
    [](Call& c) {
      sparse_conv_grad(
          c.array("features"), c.array("weight"), c.array("idx"), c.array("grad_y"),
          {c.output_if("grad_features", "for_features"), c.output_if("grad_weight", "for_weight"),
           c.output_if("grad_bias", "for_bias")},
          c.context());
    },
});

}  // namespace
}  // namespace pointkit::registry
