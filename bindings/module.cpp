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
#include "runtime.h"

namespace nb = nanobind;

namespace pointkit::bindings {
namespace {

// The arguments and outputs of one operator, in the order of its description in Python.
class Call {
 public:
  Call(const nb::tuple& arguments, const nb::tuple& outputs, nb::handle runtime)
      : arguments_(arguments), outputs_(outputs), runtime_(runtime) {}

  [[nodiscard]] View in(int at) const { return to_view(arguments_[at]); }
  [[nodiscard]] View out(int at) const { return to_view(outputs_[at]); }
  template <class T>
  [[nodiscard]] T get(int at) const {
    return nb::cast<T>(arguments_[at]);
  }

  /// An output that the argument at `wanted` can switch off.
  [[nodiscard]] std::optional<View> out_if(int at, int wanted) const {
    return get<bool>(wanted) ? std::optional(out(at)) : std::nullopt;
  }
  [[nodiscard]] CloudCounts counts(int at) const {
    return {to_optional_view(arguments_[at]), to_optional_view(arguments_[at + 1])};
  }
  [[nodiscard]] ChamferLossOptions loss_options(int at) const {
    return {get<bool>(at), static_cast<Directions>(get<int>(at + 1)),
            static_cast<BatchReduction>(get<int>(at + 2))};
  }
  [[nodiscard]] Context context() const { return runtime_.context(); }
  [[nodiscard]] Context context(int check_indices) const {
    Context result = context();
    result.check_indices = get<std::optional<bool>>(check_indices);
    return result;
  }

 private:
  const nb::tuple& arguments_;
  const nb::tuple& outputs_;
  Runtime runtime_;
};

template <class Operation, class... Arguments>
void without_gil(Operation operation, const Arguments&... arguments) {
  const nb::gil_scoped_release release;
  operation(arguments...);
}

void bind_operators(nb::module_& module) {
  const auto bind = [&](const char* name, void (*run)(const Call&)) {
    module.def(name, [run](const nb::tuple& arguments, const nb::tuple& outputs,
                           nb::handle runtime) { run({arguments, outputs, runtime}); });
  };
  bind("adjacent_difference",
       [](const Call& c) { without_gil(adjacent_difference, c.in(0), c.out(0), c.context()); });
  bind("adaptive_max_pool3d", [](const Call& c) {
    without_gil(adaptive_max_pool3d, c.in(0), c.out(0), c.out(1), c.context());
  });
  bind("adaptive_max_pool3d_grad", [](const Call& c) {
    without_gil(adaptive_max_pool3d_grad, c.in(0), c.in(1), c.out(0), c.context(2));
  });
  bind("chamfer_distance", [](const Call& c) {
    without_gil(chamfer_distance, c.in(0), c.in(1), c.out(0), c.out(1), c.out(2), c.out(3),
                c.counts(2), c.context(4));
  });
  bind("chamfer_distance_grad", [](const Call& c) {
    without_gil(chamfer_distance_grad, c.in(0), c.in(1), c.in(2), c.in(3), c.in(4), c.in(5),
                c.out_if(0, 9), c.out_if(1, 10), c.counts(6), c.context(8));
  });
  bind("chamfer_loss", [](const Call& c) {
    without_gil(chamfer_loss, c.in(0), c.in(1), c.out(0), c.loss_options(4), c.counts(2),
                c.context(7));
  });
  bind("chamfer_loss_and_matches", [](const Call& c) {
    without_gil(chamfer_loss_and_matches, c.in(0), c.in(1), c.out(0),
                ChamferMatches{c.out(1), c.out(2), c.out(3), c.out(4)}, c.loss_options(4),
                c.counts(2), c.context(7));
  });
  bind("chamfer_loss_grad", [](const Call& c) {
    without_gil(chamfer_loss_grad, c.in(0), c.in(1),
                ChamferMatches{c.in(2), c.in(3), c.in(4), c.in(5)}, c.in(6), c.out_if(0, 13),
                c.out_if(1, 14), c.loss_options(9), c.counts(7), c.context(12));
  });
  bind("coalesce_sparse", [](const Call& c) {
    without_gil(coalesce_sparse, c.get<std::int64_t>(0), c.in(1), c.in(2), c.in(3), c.out(1),
                c.out(0), c.context(4));
  });
  bind("stack_group_points", [](const Call& c) {
    without_gil(stack_group_points, c.in(0), c.in(1), c.in(2), c.in(3), c.out(0), c.context(4));
  });
  bind("stack_group_points_grad", [](const Call& c) {
    without_gil(stack_group_points_grad, c.in(0), c.in(1), c.in(2), c.in(3), c.out(0),
                c.context(4));
  });
}

void bind_arrays(nb::module_& module) {
  module.def("are_ready", are_ready);
  module.def("cached_bytes", cached_bytes);
  nb::dict codes;
  for (int code = 0; code <= static_cast<int>(DType::float64); ++code) {
    codes[nb::cast(name_of(static_cast<DType>(code)))] = code;
  }
  module.attr("DTYPE_CODES") = codes;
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
  pointkit::bindings::bind_arrays(module);
  pointkit::bindings::bind_settings(module);
}
