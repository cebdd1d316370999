#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>

#include "pointkit/index.h"
#include "runtime.h"

// Python's Index objects, by keys that Python chooses: PyTorch's dispatcher carries numbers, but no
// objects. The GIL guards them.
namespace pointkit::python {

/// The Index of that key, if it still lives. Its memory is kept for the work of `runtime`.
std::optional<Index> find_index(std::int64_t key, const Runtime& runtime);

/// Adds `build_index` and `drop_index`.
void define_indices(nanobind::module_& module);

}  // namespace pointkit::python
