#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "checks/clouds.h"
#include "pointkit/index.h"

struct pointkit::Index::Snapshot {
  std::shared_ptr<const void> memory;
  ConstView points;
  std::vector<std::int64_t> sizes;
  std::optional<ConstView> counts;  ///< a view of `sizes`
  std::shared_ptr<const void> trees;
};

namespace pointkit::ops {

/// As checked_pairs, with the counts and trees of an Index if `y.points` are its own.
CloudPairs searched_pairs(const Check& check, const NamedCloud& x, const NamedCloud& y,
                          const Index* index);

}  // namespace pointkit::ops
