#pragma once

#include <cstdint>
#include <string_view>

#include "checks/check.h"
#include "pointkit/coalesce.h"

// For operators that sort or merge entries.
namespace pointkit::ops {

/// Entries are numbered in 32 bits, so such a number fits every index dtype.
void check_entry_count(const Check& check, std::string_view name, std::int64_t count);

void check_reducible(const Check& check, std::string_view name, const ConstView& values,
                     Reduce reduce);

/// For the overloads that take outputs with room for the worst case.
template <class Outputs>
Allocate<Outputs> given(const Outputs& outputs) {
  return [&outputs](std::int64_t /*rows*/) { return outputs; };
}

}  // namespace pointkit::ops
