#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/range.h"
#include "pointkit/view.h"

namespace pointkit {

/// How the rows of an array divide into clouds, whether they came single, padded or stacked.
struct Clouds {
  std::int64_t count;
  std::int64_t row_count;
  std::optional<std::int64_t> padded;  ///< the rows from one cloud to the next, unless stacked
  const ConstView* counts;             ///< null if there is no padding
  std::vector<Range> rows;             ///< empty if `counts` is on a GPU and goes unchecked

  static Clouds single(std::int64_t size) { return {1, size, size, nullptr, {{0, size}}}; }

  /// No cloud has more rows.
  [[nodiscard]] std::int64_t largest() const {
    if (rows.empty()) return padded.value_or(row_count);
    std::int64_t size = 0;
    for (const Range& cloud : rows) size = larger(size, cloud.size());
    return size;
  }
};

struct CloudPairs {
  std::int64_t dims;
  Clouds x;
  Clouds y;
  std::vector<Segment> x_to_y;  ///< entries: a cloud's rows in x; rows: its partner's in y
  std::vector<Segment> y_to_x;
};

/// The most points in one cloud of a search: an index must fit among the normal floats.
constexpr std::int64_t kMaxCloudSize = 2'000'000'000;

}  // namespace pointkit
