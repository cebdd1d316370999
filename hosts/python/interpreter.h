#pragma once

#include <nanobind/nanobind.h>

// The GIL, signals, and the interpreter's shutdown.
namespace pointkit::python {

/// Releases the GIL while it lives.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();
};

/// Takes it back for a while, inside a WithoutGil. During shutdown nanobind's guard would go on
/// without it.
class WithGil {
 public:
  WithGil() noexcept;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();
};

/// For Context::is_interrupted. It runs Python's signal handlers, and leaves their exception set.
bool has_signal_raised() noexcept;

/// For `atexit`. Before 3.14, Python ends a daemon thread that wants the GIL during shutdown by
/// unwinding its stack, and at the first destructor that aborts the process. From now on such a
/// thread sleeps instead, as it does in 3.14. This covers PyTorch's frames around ours too.
void park_threads_at_shutdown();

/// `function(argument)`, with the GIL held. A thread that Python ends in there stops at this frame,
/// and so runs no destructor of ours without the GIL.
nanobind::object call_back(nanobind::handle function, nanobind::handle argument);

}  // namespace pointkit::python
