#include "interpreter.h"

#include <unistd.h>

#include <exception>
#include <thread>

namespace nb = nanobind;

namespace pointkit::python {
namespace {

thread_local PyThreadState* released = nullptr;

}  // namespace

WithoutGil::WithoutGil() { released = PyEval_SaveThread(); }
WithoutGil::~WithoutGil() { PyEval_RestoreThread(released); }

WithGil::WithGil() noexcept { PyEval_RestoreThread(released); }
WithGil::~WithGil() { released = PyEval_SaveThread(); }

bool has_signal_raised() noexcept {
  const WithGil gil;
  return PyErr_CheckSignals() != 0;
}

void park_threads_at_shutdown() {
  static const std::thread::id exiting = std::this_thread::get_id();
  static const std::terminate_handler previous = std::set_terminate([] {
    while (Py_IsInitialized() == 0 && std::this_thread::get_id() != exiting) pause();
    previous();
  });
}

nb::object call_back(nb::handle function, nb::handle argument) {
  PyObject* result = [&]() noexcept {
    return PyObject_CallOneArg(function.ptr(), argument.ptr());
  }();
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace pointkit::python
