#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace pointkit {

using Extents = std::span<const std::int64_t>;

/// "2, 3".
std::string join(Extents numbers);

/// "(2, 3)", as Python prints a shape.
std::string to_string(Extents shape);

}  // namespace pointkit
