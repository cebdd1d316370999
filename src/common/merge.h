#pragma once

#include <optional>

#include "pointkit/coalesce.h"

namespace pointkit {

/// The reduction that `coalesce` and `voxelize` share. `values` has a row for each entry.
struct Merge {
  const ConstView& values;
  Reduce reduce;
  const View& out;
  const std::optional<View>& winners;

  [[nodiscard]] bool is_extreme() const { return reduce == Reduce::max || reduce == Reduce::min; }
};

}  // namespace pointkit
