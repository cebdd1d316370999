#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "checks/check.h"
#include "engines/sort/keys.h"
#include "pointkit/coalesce.h"

// What the fronts of `unique`, `coalesce` and `voxelize` share.
namespace pointkit::ops {

/// Entries are numbered in 32 bits, so such a number fits every index dtype.
void check_entry_count(const Check& check, std::string_view name, std::int64_t count);

/// The ranges of the columns of an (n,) or (n, m) array, which must have been checked.
Survey survey(const Check& check, std::string_view name, const ConstView& x,
              const Context& context);

void check_reducible(const Check& check, std::string_view name, const ConstView& values,
                     Reduce reduce);

/// The shape of `array`, with `rows` in place of its first `axes`.
Shape with_rows(std::int64_t rows, const ConstView& array, int axes = 1);

std::optional<View> winners_room(const Check& check, const std::optional<View>& winners,
                                 Reduce reduce, const Shape& shape);

/// For the overloads that take outputs with room for the worst case.
template <class Outputs>
Allocate<Outputs> given(const Outputs& outputs) {
  return [&outputs](std::int64_t /*rows*/) { return outputs; };
}

}  // namespace pointkit::ops
