#pragma once

#include <cstdint>
#include <span>

#include "core/clouds.h"
#include "engines/index/backend.h"

namespace pointkit::cpu {

/// Gives these `slots` the index -1 and this distance.
void fill_without_neighbour(const Neighbours& out, Range slots, double distance);

/// Calls `body(rows)` for the rows of a padded batch that belong to no cloud.
template <class Body>
void for_each_padding(std::span<const Segment> clouds, std::int64_t row_count, const Body& body) {
  for (std::size_t i = 0; i < clouds.size(); ++i) {
    const Range padding = {clouds[i].entries.end,
                           i + 1 < clouds.size() ? clouds[i + 1].entries.begin : row_count};
    if (padding.size() > 0) body(padding);
  }
}

}  // namespace pointkit::cpu
