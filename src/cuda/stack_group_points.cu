#include "cuda/group_points.h"
#include "cuda/groups.cuh"
#include "cuda/stack_group_points.h"

namespace pointkit::cuda {

void stack_group_points(const ConstView& features, const Clouds& feature_clouds,
                        const ConstView& indices, const Clouds& centre_clouds, const View& y,
                        const Context& context) {
  const Gpu gpu(features.device(), context);
  const DeviceGather on_device(gpu, indices, centre_clouds, feature_clouds, indices.extent(1));
  gather_groups(gpu, features.data(), on_device.lookup, false,
                {y.extent(0), y.extent(1), y.extent(2)}, target(y));
}

void stack_group_points_grad(const ConstView& grad_y, const Clouds& feature_clouds,
                             const ConstView& indices, const Clouds& centre_clouds,
                             const View& grad_features, const Context& context) {
  group_points_grad(grad_y, planes_of(grad_y, true), indices,
                    {feature_clouds, centre_clouds, indices.extent(1), grad_y.extent(1), false},
                    grad_features, context);
}

}  // namespace pointkit::cuda
