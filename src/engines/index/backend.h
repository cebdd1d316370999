#pragma once

#include <memory>
#include <optional>

#include "core/clouds.h"
#include "core/device.h"
#include "pointkit/context.h"
#include "pointkit/index.h"

namespace pointkit {

/// The results of one direction of the search.
struct Neighbours {
  View distances;
  View indices;
};

}  // namespace pointkit

namespace pointkit::backend {

/// Keeps `pairs.selection` for each point of x, and if asked for each of y.
template <Device>
void search(const ConstView& x, const ConstView& y, const CloudPairs& pairs, const Neighbours& of_x,
            const std::optional<Neighbours>& of_y, const Context& context);

/// For CloudPairs::y_trees.
template <Device>
std::shared_ptr<const void> build_trees(const ConstView& points, const Clouds& clouds,
                                        const LastingMemory& source, const Context& context);

}  // namespace pointkit::backend
