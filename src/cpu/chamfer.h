#pragma once

#include <optional>

#include "common/chamfer.h"
#include "common/clouds.h"
#include "pointkit/chamfer.h"

namespace pointkit::cpu {

void chamfer_distance_grad(const ChamferGradSide& x, const ChamferGradSide& y,
                           const CloudPairs& pairs, DType distance_dtype, const Context& context);

/// `matches` may be null.
void chamfer_loss(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                  const ChamferLossOptions& options, const View& loss,
                  const ChamferMatches* matches, const Context& context);

void chamfer_loss_grad(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                       const ChamferLossOptions& options, const ChamferMatches& matches,
                       const ConstView& grad_loss, const std::optional<View>& grad_x,
                       const std::optional<View>& grad_y, const Context& context);

}  // namespace pointkit::cpu
