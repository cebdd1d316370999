#include "errors.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <exception>

namespace nb = nanobind;

namespace pointkit::python {

void set_python_error(nb::handle kind, const Fault& fault) {
  const nb::object make = nb::module_::import_("pointkit._errors").attr("error");
  PyErr_SetObject(kind.ptr(), make(kind, fault.operation(), *nb::cast(fault.parts())).ptr());
}

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& error, void* /*payload*/) {
    try {
      std::rethrow_exception(error);
    } catch (const TypeError& fault) {
      set_python_error(PyExc_TypeError, fault);
    } catch (const ValueError& fault) {
      set_python_error(PyExc_ValueError, fault);
    } catch (const IndexError& fault) {
      set_python_error(PyExc_IndexError, fault);
    }
  });
}

}  // namespace pointkit::python
