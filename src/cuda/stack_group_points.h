#pragma once

#include "common/clouds.h"
#include "cuda/host.h"

namespace pointkit::cuda {

void stack_group_points(const ConstView& features, const Clouds& feature_clouds,
                        const ConstView& indices, const Clouds& centre_clouds, const View& y,
                        const Context& context);

void stack_group_points_grad(const ConstView& grad_y, const Clouds& feature_clouds,
                             const ConstView& indices, const Clouds& centre_clouds,
                             const View& grad_features, const Context& context);

}  // namespace pointkit::cuda
