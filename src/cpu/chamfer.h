#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "common/chamfer.h"
#include "common/clouds.h"
#include "pointkit/chamfer.h"

namespace pointkit::cpu {

void chamfer_distance(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                      const Neighbours& of_x, const std::optional<Neighbours>& of_y,
                      const Context& context);

void chamfer_distance_grad(const ChamferGradSide& x, const ChamferGradSide& y,
                           const CloudPairs& pairs, DType distance_dtype, const Context& context);

/// Gives `rows` the index -1 and this distance.
void fill_without_neighbour(const Neighbours& out, Range rows, double distance);

/// `matches` may be null.
void chamfer_loss(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                  const ChamferLossOptions& options, const View& loss,
                  const ChamferMatches* matches, const Context& context);

void chamfer_loss_grad(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                       const ChamferLossOptions& options, const ChamferMatches& matches,
                       const ConstView& grad_loss, const std::optional<View>& grad_x,
                       const std::optional<View>& grad_y, const Context& context);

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
