#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <optional>

#include "pointkit/view.h"

// An array is a packed NumPy array. NumPy cannot export bfloat16, so its bits
// come as uint16 in a tuple of one. The Python caller keeps the memory alive during the call.
namespace pointkit::bindings {

ConstView input(nanobind::handle array);
View output(nanobind::handle array);

/// For arguments that may be None.
std::optional<ConstView> optional_input(nanobind::handle array);

/// Whether the `arguments` at these positions are all plain NumPy arrays that input() takes as they
/// are. Those at an `optional` position may be None.
bool are_ready(const nanobind::tuple& arguments, const nanobind::bytes& required,
               const nanobind::bytes& optional);

/// A NumPy array of bytes from the cache of scratch memory, to which it returns when freed.
nanobind::object cached_bytes(std::size_t count);

}  // namespace pointkit::bindings
