#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "pointkit/view.h"

// An array is a packed NumPy array or a DLPack capsule. NumPy cannot export bfloat16, so its bits
// come as uint16 in a tuple of one. The Python caller keeps the memory alive during the call.
namespace pointkit::bindings {

ConstView input(nanobind::handle array);
View output(nanobind::handle array);

/// For arguments that may be None.
std::optional<ConstView> optional_input(nanobind::handle array);
std::optional<View> optional_output(nanobind::handle array);

}  // namespace pointkit::bindings
