#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "common/chamfer.h"
#include "common/clouds.h"

namespace pointkit::cpu {

/// Keeps `pairs.selection` for each point of x, and if asked for each of y.
void search(const ConstView& x, const ConstView& y, const CloudPairs& pairs, const Neighbours& of_x,
            const std::optional<Neighbours>& of_y, const Context& context);

/// For CloudPairs::y_trees.
std::shared_ptr<const void> build_trees(const ConstView& points, const Clouds& clouds,
                                        const Context& context);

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
