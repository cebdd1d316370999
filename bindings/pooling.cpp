#include "parameters.h"

namespace pointkit::bindings {

void define_pooling(nb::module_& module) {
  define(module, "adaptive_max_pool3d", [](const Parameters& p) {
    return p.calling(adaptive_max_pool3d, p.array("x"), p.output("values"), p.output("indices"),
                     Parameters::context());
  });
  define(module, "adaptive_max_pool3d_grad", [](const Parameters& p) {
    return p.calling(adaptive_max_pool3d_grad, p.array("grad_values"), p.array("indices"),
                     p.output("grad_x"), p.checking_context());
  });
}

}  // namespace pointkit::bindings
