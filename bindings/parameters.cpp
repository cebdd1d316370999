#include "parameters.h"

#include <nanobind/stl/string.h>

#include <new>
#include <string>

namespace pointkit::bindings {

nb::object Parameters::kernel(std::function<void(const Call&)> body) const {
  return nb::cpp_function(
      [body = std::move(body), name = nb::cast<std::string>(linker_.attr("name"))](
          const nb::tuple& arguments, const nb::tuple& outputs, nb::handle where) {
        try {
          const Runtime runtime(where);
          body({arguments, outputs, runtime});
        } catch (const std::bad_alloc&) {
          PyErr_Format(PyExc_MemoryError, "%s: no room for its scratch memory", name.c_str());
          throw nb::python_error();
        } catch (const Interrupted&) {
          throw nb::python_error();  // the signal handler's
        }
      });
}

void define(nb::module_& module, std::string_view name, nb::object (*bind)(const Parameters&)) {
  module.def(std::string("bind_").append(name).c_str(),
             [bind](nb::handle linker) { return bind(Parameters(linker)); });
}

}  // namespace pointkit::bindings
