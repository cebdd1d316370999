#pragma once

#include <cstdint>
#include <vector>

#include "common/range.h"

namespace pointkit {

/// Where the pairs of clouds of a call lie, whether they came single, padded or stacked.
struct CloudPairs {
  std::int64_t dims;
  std::vector<Segment> x_to_y;  ///< entries: a cloud's rows in x; rows: its partner's in y
  std::vector<Segment> y_to_x;
};

/// The most points in one cloud of a search: an index must fit among the normal floats.
constexpr std::int64_t kMaxCloudSize = 2'000'000'000;

}  // namespace pointkit
