#pragma once

#include <cstdint>
#include <optional>

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit::cpu {

/// The first position whose index is neither -1 nor in its own window of `x`.
std::optional<std::int64_t> find_outside_window(const ConstView& indices, const ConstView& x,
                                                const Context& context);

}  // namespace pointkit::cpu
