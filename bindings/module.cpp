#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <exception>

#include "arrays.h"
#include "interpreter.h"
#include "parameters.h"
#include "pointkit/pointkit.h"
#include "runtime/cpu/isa.h"
#include "runtime/cpu/team.h"

namespace pointkit::bindings {
namespace {

void define_arrays(nb::module_& module) {
  module.def("are_ready", are_ready);
  module.def("cached_bytes", cached_bytes);
  nb::dict codes;
  for (int code = 0; code <= static_cast<int>(DType::float64); ++code) {
    codes[nb::cast(name_of(static_cast<DType>(code)))] = code;
  }
  module.attr("DTYPE_CODES") = codes;
}

void define_settings(nb::module_& module) {
  module.attr("__version__") = POINTKIT_VERSION;
  module.def("set_num_threads", set_num_threads);
  module.def("get_num_threads", get_num_threads);
  module.def("bound_cpus", cpu::bound_cpus);
  module.def("select_isa", cpu::select_isa);
  module.def("build_info", [] {
    const BuildInfo info = build_info();
    nb::dict result;
    result["version"] = info.version;
    result["isa"] = info.isa;
    result["isas"] = info.isas;
    result["threads"] = info.threads;
    result["cuda"] = info.cuda;
    result["cuda_version"] = info.cuda_version;
    result["cuda_architectures"] = info.cuda_architectures;
    result["no_cuda_reason"] = info.no_cuda_reason;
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
  nanobind::set_leak_warnings(false);  // a daemon thread still holds its function at exit
  nanobind::module_::import_("atexit").attr("register")(
      nanobind::cpp_function(pointkit::bindings::park_threads_at_shutdown));
  nanobind::register_exception_translator(pointkit::bindings::translate_type_error);
  pointkit::bindings::define_boxes(module);
  pointkit::bindings::define_conv(module);
  pointkit::bindings::define_gather(module);
  pointkit::bindings::define_pooling(module);
  pointkit::bindings::define_search(module);
  pointkit::bindings::define_voxels(module);
  pointkit::bindings::define_arrays(module);
  pointkit::bindings::define_settings(module);
}
