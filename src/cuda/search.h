#pragma once

#include <memory>
#include <optional>

#include "common/chamfer.h"
#include "common/clouds.h"
#include "cuda/host.h"

namespace pointkit::cuda {

/// Keeps `pairs.selection` for each point of x, and if asked for each of y.
void search(const ConstView& x, const ConstView& y, const CloudPairs& pairs, const Neighbours& of_x,
            const std::optional<Neighbours>& of_y, const Context& context);

/// For CloudPairs::y_trees.
std::shared_ptr<const void> build_trees(const ConstView& points, const Clouds& clouds,
                                        const Context& context);

}  // namespace pointkit::cuda
