#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "checks/entries.h"
#include "engines/sort/keys.h"
#include "pointkit/coalesce.h"

// What the fronts of `unique`, `coalesce`, `scatter` and `voxelize` share.
namespace pointkit::ops {

/// The ranges of the columns of an (n,) or (n, m) array, which must have been checked.
Survey survey(const Check& check, std::string_view name, const ConstView& x,
              const Context& context);

/// The shape of `array`, with `rows` in place of its first `axes`.
Shape with_rows(std::int64_t rows, const ConstView& array, int axes = 1);

std::optional<View> winners_room(const Check& check, const std::optional<View>& winners,
                                 Reduce reduce, const Shape& shape);

}  // namespace pointkit::ops
