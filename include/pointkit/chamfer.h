#pragma once

#include <cstdint>
#include <optional>

#include "pointkit/clouds.h"
#include "pointkit/context.h"
#include "pointkit/index.h"
#include "pointkit/view.h"

// See clouds.h for the forms of clouds.
namespace pointkit {

/// For each point, the distance to the nearest point of the other cloud, and its index.
///
/// The lowest index wins a tie. The index is -1 for a point without a neighbour (distance +inf),
/// for one that is not finite (NaN), and for padding (0).
/// @param dist1, idx1 the shape of `x` less its last axis
/// @param dist2, idx2 likewise for `y`
void chamfer_distance(const ConstView& x, const Searched& y, const View& dist1, const View& dist2,
                      const View& idx1, const View& idx2, Norm norm = Norm::l2,
                      const CloudCounts& counts = {}, const Context& context = {});

/// The gradient of chamfer_distance. An index of -1 drops that pair's term.
///
/// @param grad_dist1, grad_dist2 shaped like `idx1` and `idx2`; the points' dtype or the distances'
/// @param grad_xyz1, grad_xyz2   the shape and dtype of their cloud; std::nullopt skips one
void chamfer_distance_grad(const ConstView& xyz1, const ConstView& xyz2, const ConstView& idx1,
                           const ConstView& idx2, const ConstView& grad_dist1,
                           const ConstView& grad_dist2, const std::optional<View>& grad_xyz1,
                           const std::optional<View>& grad_xyz2, Norm norm = Norm::l2,
                           const CloudCounts& counts = {}, const Context& context = {});

/// How the mean distances from x to y and from y to x combine.
enum class Directions : std::uint8_t { sum, mean, x_to_y };

/// How the losses of a batch combine.
enum class BatchReduction : std::uint8_t { mean, sum, none };

struct ChamferLossOptions {
  bool squared = true;
  Directions directions = Directions::sum;
  BatchReduction reduction = BatchReduction::mean;
};

/// The Chamfer loss. A pair with an empty side gives 0 and is left out of the batch mean.
///
/// @param loss the distances' dtype; shape (), or (B,) for a batch with BatchReduction::none
void chamfer_loss(const ConstView& x, const Searched& y, const View& loss,
                  const ChamferLossOptions& options = {}, const CloudCounts& counts = {},
                  const Context& context = {});

/// The outputs of chamfer_distance, kept for the gradient of a loss.
struct ChamferMatches {
  View dist1;
  View dist2;
  View idx1;
  View idx2;
};

/// chamfer_loss, keeping what chamfer_loss_grad needs. Directions::x_to_y treats all of `y` as
/// padding in `matches`.
void chamfer_loss_and_matches(const ConstView& x, const Searched& y, const View& loss,
                              const ChamferMatches& matches, const ChamferLossOptions& options = {},
                              const CloudCounts& counts = {}, const Context& context = {});

/// The gradient of chamfer_loss. It is NaN for a point whose distance is.
///
/// @param matches        read only; from chamfer_loss_and_matches with the same other arguments
/// @param grad_loss      the shape and dtype of the loss
/// @param grad_x, grad_y the shape and dtype of their cloud; std::nullopt skips one
void chamfer_loss_grad(const ConstView& x, const ConstView& y, const ChamferMatches& matches,
                       const ConstView& grad_loss, const std::optional<View>& grad_x,
                       const std::optional<View>& grad_y, const ChamferLossOptions& options = {},
                       const CloudCounts& counts = {}, const Context& context = {});

}  // namespace pointkit
