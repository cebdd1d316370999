#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <string_view>

#include "pointkit/view.h"

// An array is a packed NumPy array, or a tuple of address, DType, shape and device. The tuple
// serves tensors, for which it is faster than DLPack, and bfloat16, which NumPy cannot export. The
// Python caller keeps the memory alive during the call.
namespace pointkit::python {

View to_view(nanobind::handle array);

/// Whether this is a plain NumPy array that to_view() takes as it is.
bool is_ready(nanobind::handle array);

DType dtype_named(std::string_view name);

/// A NumPy array of bytes from the cache of scratch memory, to which it returns when freed.
nanobind::object cached_bytes(std::size_t count);

}  // namespace pointkit::python
