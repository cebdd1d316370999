#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "checks/check.h"
#include "core/clouds.h"
#include "core/dispatch.h"
#include "pointkit/neighbours.h"

namespace pointkit::ops {

struct NamedCloud {
  std::string_view name;
  const ConstView& points;
  std::string_view counts_name;
  const std::optional<ConstView>& counts;
};

Clouds checked_clouds(const Check& check, const NamedCloud& cloud);
CloudPairs checked_pairs(const Check& check, const NamedCloud& x, const NamedCloud& y);

Selection checked_ball(const Check& check, const Ball& ball, std::int64_t k, DType dtype);

/// The shape of a cloud less its last axis.
Extents per_point(const ConstView& cloud);

/// That shape followed by `extents`.
Shape per_point(const ConstView& cloud, std::initializer_list<std::int64_t> extents);

}  // namespace pointkit::ops
