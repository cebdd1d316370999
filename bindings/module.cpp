#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <exception>
#include <optional>

#include "arrays.h"
#include "cpu/isa.h"
#include "pointkit/pointkit.h"

namespace nb = nanobind;

// Every operator takes a tuple of its arguments and one of its outputs, as
// python/pointkit/_operator.py passes them.
namespace pointkit::bindings {
namespace {

template <class Operation, class... Arguments>
void without_gil(Operation operation, const Arguments&... arguments) {
  const nb::gil_scoped_release release;
  operation(arguments...);
}

Context context(nb::handle check_indices) {
  return {.check_indices = nb::cast<std::optional<bool>>(check_indices)};
}

CloudCounts counts(nb::handle x, nb::handle y) { return {optional_input(x), optional_input(y)}; }

void bind_operators(nb::module_& module) {
  using Tuple = const nb::tuple&;
  module.def("are_ready", are_ready);
  module.def("cached_bytes", cached_bytes);
  module.def("adjacent_difference", [](Tuple in, Tuple out) {
    without_gil(adjacent_difference, input(in[0]), output(out[0]), Context{});
  });
  module.def("adaptive_max_pool3d", [](Tuple in, Tuple out) {
    without_gil(adaptive_max_pool3d, input(in[0]), output(out[0]), output(out[1]), Context{});
  });
  module.def("adaptive_max_pool3d_grad", [](Tuple in, Tuple out) {
    without_gil(adaptive_max_pool3d_grad, input(in[0]), input(in[1]), output(out[0]),
                context(in[2]));
  });
  module.def("chamfer_distance", [](Tuple in, Tuple out) {
    without_gil(chamfer_distance, input(in[0]), input(in[1]), output(out[0]), output(out[1]),
                output(out[2]), output(out[3]), counts(in[2], in[3]), context(in[4]));
  });
  module.def("chamfer_distance_grad", [](Tuple in, Tuple out) {
    without_gil(chamfer_distance_grad, input(in[0]), input(in[1]), input(in[2]), input(in[3]),
                input(in[4]), input(in[5]), output(out[0]), output(out[1]), counts(in[6], in[7]),
                context(in[8]));
  });
  module.def("chamfer_loss", [](Tuple in, Tuple out) {
    const ChamferLossOptions options = {nb::cast<bool>(in[4]),
                                        static_cast<Directions>(nb::cast<int>(in[5])),
                                        static_cast<BatchReduction>(nb::cast<int>(in[6]))};
    without_gil(chamfer_loss, input(in[0]), input(in[1]), output(out[0]), options,
                counts(in[2], in[3]), context(in[7]));
  });
  module.def("coalesce_sparse", [](Tuple in, Tuple out) {
    without_gil(coalesce_sparse, nb::cast<std::int64_t>(in[0]), input(in[1]), input(in[2]),
                input(in[3]), output(out[0]), output(out[1]), context(in[4]));
  });
  module.def("stack_group_points", [](Tuple in, Tuple out) {
    without_gil(stack_group_points, input(in[0]), input(in[1]), input(in[2]), input(in[3]),
                output(out[0]), context(in[4]));
  });
  module.def("stack_group_points_grad", [](Tuple in, Tuple out) {
    without_gil(stack_group_points_grad, input(in[0]), input(in[1]), input(in[2]), input(in[3]),
                output(out[0]), context(in[4]));
  });
}

void bind_settings(nb::module_& module) {
  module.attr("__version__") = POINTKIT_VERSION;
  module.def("set_num_threads", set_num_threads);
  module.def("get_num_threads", get_num_threads);
  module.def("select_isa", cpu::select_isa);
  module.def("build_info", [] {
    const BuildInfo info = build_info();
    nb::dict result;
    result["version"] = info.version;
    result["isa"] = info.isa;
    result["isas"] = info.isas;
    result["threads"] = info.threads;
    result["cuda"] = info.cuda;
    return result;
  });
}

// nanobind maps the other errors by their standard base classes.
void translate_type_error(const std::exception_ptr& error, void* /*payload*/) {
  try {
    std::rethrow_exception(error);
  } catch (const TypeError& type_error) {
    PyErr_SetString(PyExc_TypeError, type_error.what());
  }
}

}  // namespace
}  // namespace pointkit::bindings

NB_MODULE(_core, module) {
  nb::register_exception_translator(pointkit::bindings::translate_type_error);
  pointkit::bindings::bind_operators(module);
  pointkit::bindings::bind_settings(module);
}
