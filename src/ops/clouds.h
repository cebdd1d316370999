#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "common/clouds.h"
#include "common/dispatch.h"
#include "ops/check.h"
#include "pointkit/index.h"
#include "pointkit/neighbours.h"

struct pointkit::Index::Snapshot {
  std::shared_ptr<const void> memory;
  ConstView points;
  std::vector<std::int64_t> sizes;
  std::optional<ConstView> counts;  ///< a view of `sizes`
  std::shared_ptr<const void> trees;
};

namespace pointkit::ops {

struct NamedCloud {
  std::string_view name;
  const ConstView& points;
  std::string_view counts_name;
  const std::optional<ConstView>& counts;
};

Clouds checked_clouds(const Check& check, const NamedCloud& cloud);
CloudPairs checked_pairs(const Check& check, const NamedCloud& x, const NamedCloud& y);

/// As checked_pairs, with the counts and trees of an Index if `y.points` are its own.
CloudPairs searched_pairs(const Check& check, const NamedCloud& x, const NamedCloud& y,
                          const Index* index);

Selection checked_ball(const Check& check, const Ball& ball, std::int64_t k, DType dtype);

/// The shape of a cloud less its last axis.
Extents per_point(const ConstView& cloud);

/// That shape followed by `extents`.
Shape per_point(const ConstView& cloud, std::initializer_list<std::int64_t> extents);

}  // namespace pointkit::ops
