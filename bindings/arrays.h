#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <optional>

#include "pointkit/view.h"

// An array is a packed NumPy array, or a tuple of address, DType, shape and device. The tuple
// serves tensors, for which it is faster than DLPack, and bfloat16, which NumPy cannot export. The
// Python caller keeps the memory alive during the call.
namespace pointkit::bindings {

View to_view(nanobind::handle array);

/// For arguments that may be None.
std::optional<ConstView> to_optional_view(nanobind::handle array);

/// Whether the `arguments` at these positions are all plain NumPy arrays that to_view() takes as
/// they are. Those at an `optional` position may be None.
bool are_ready(const nanobind::tuple& arguments, const nanobind::bytes& required,
               const nanobind::bytes& optional);

/// A NumPy array of bytes from the cache of scratch memory, to which it returns when freed.
nanobind::object cached_bytes(std::size_t count);

}  // namespace pointkit::bindings
