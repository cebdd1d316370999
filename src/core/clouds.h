#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/range.h"
#include "pointkit/clouds.h"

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

/// What a search keeps for each query: the first k whose distance is from `low` to `high`.
struct Selection {
  Norm norm = Norm::l2;
  std::int64_t k = 1;
  double low = 0;
  double high = std::numeric_limits<double>::infinity();
  bool by_index = false;  ///< else by distance, and then by index
  double core = -1;       ///< distances up to this are kept in spite of `low`

  [[nodiscard]] bool is_nearest() const {
    return k == 1 && low == 0 && high == std::numeric_limits<double>::infinity() && !by_index;
  }
};

struct CloudPairs {
  std::int64_t dims;
  Clouds x;
  Clouds y;
  std::vector<Segment> x_to_y;  ///< entries: a cloud's rows in x; rows: its partner's in y
  std::vector<Segment> y_to_x;
  Selection selection = {};
  const void* y_trees = nullptr;  ///< from the back end's build_trees, if there are any
};

/// The segments with `slots` entries for each that they have.
inline std::vector<Segment> with_slots(std::vector<Segment> segments, std::int64_t slots) {
  for (auto& [entries, rows] : segments) entries = {entries.begin * slots, entries.end * slots};
  return segments;
}

/// The most points in one cloud of a search: an index must fit among the normal floats.
constexpr std::int64_t kMaxCloudSize = 2'000'000'000;

}  // namespace pointkit
