#pragma once

#include <nanobind/nanobind.h>

#include <new>
#include <string>
#include <string_view>

#include "interpreter.h"
#include "pointkit/error.h"

namespace pointkit::python {

/// From now on the library's errors become those of `pointkit._errors`, which have their fields.
void translate_errors();

void set_python_error(nanobind::handle kind, const Fault& fault);

/// Gives Python's errors for a lack of memory and for a signal.
template <class Body>
void run_without_gil(std::string_view operation, const Body& body) {
  try {
    const WithoutGil release;
    body();
  } catch (const std::bad_alloc&) {
    set_python_error(PyExc_MemoryError,
                     Fault(std::string(operation) + ": no room for its scratch memory"));
    throw nanobind::python_error();
  } catch (const Interrupted&) {
    throw nanobind::python_error();  // the signal handler's
  }
}

}  // namespace pointkit::python
