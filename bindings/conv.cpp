#include "parameters.h"

namespace pointkit::bindings {
namespace {

template <class Outputs>
nb::object bind_kernel_map(const Parameters& p, const Outputs& outputs) {
  return p.calling(POINTKIT_BY_NAME(kernel_map), p.array("coords"), outputs,
                   make<KernelMapOptions>(
                       p.get<Shape>("kernel_size"), p.get<Shape>("stride"), p.get<Shape>("padding"),
                       p.get<Shape>("dilation"), p.get<std::optional<Shape>>("shape"),
                       p.get<bool>("submanifold"), p.get<bool>("transposed"),
                       p.get<Shape>("output_padding"), p.optional_array("output_coords")),
                   p.checking_context());
}

auto map_outputs(const Parameters& p) {
  return make<KernelMapOutputs>(p.output("new_coords"), p.output("idx"));
}

}  // namespace

void define_conv(nb::module_& module) {
  define(module, "kernel_map", [](const Parameters& p) {
    return bind_kernel_map(p, p.allocate({"sites"}, map_outputs(p)));
  });
  define(module, "kernel_map_at",
         [](const Parameters& p) { return bind_kernel_map(p, map_outputs(p)); });
  define(module, "sparse_conv", [](const Parameters& p) {
    return p.calling(sparse_conv, p.array("features"), p.array("weight"), p.array("idx"),
                     p.optional_array("bias"), p.output("y"), p.checking_context());
  });
  define(module, "sparse_conv_grad", [](const Parameters& p) {
    return p.calling(sparse_conv_grad, p.array("features"), p.array("weight"), p.array("idx"),
                     p.array("grad_y"),
                     make<ConvGradients>(p.output_if("grad_features", "for_features"),
                                         p.output_if("grad_weight", "for_weight"),
                                         p.output_if("grad_bias", "for_bias")),
                     p.checking_context());
  });
}

}  // namespace pointkit::bindings
