#pragma once

#include <nanobind/nanobind.h>

namespace pointkit::python {

/// Adds the class `Kernel`, and `KERNELS`, which has one for each operator of the registry.
void define_operators(nanobind::module_& module);

}  // namespace pointkit::python
