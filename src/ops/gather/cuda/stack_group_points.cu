#include "ops/gather/backend.h"
#include "ops/gather/cuda/groups.cuh"

namespace pointkit::backend {

using namespace cuda;

template <>
void stack_group_points<Device::cuda>(const ConstView& features, const ConstView& indices,
                                      const Stacks& stacks, const View& y, const Context& context) {
  const Gpu gpu(features.device(), context,
                table_bytes(stacks.centres) + table_bytes(stacks.features));
  const DeviceGather on_device(gpu, indices, stacks.centres, stacks.features, indices.extent(1));
  gather_groups(gpu, features.data(), on_device.lookup, false,
                {y.extent(0), y.extent(1), y.extent(2)}, target(y));
}

template <>
void stack_group_points_grad<Device::cuda>(const ConstView& grad_y, const ConstView& indices,
                                           const Stacks& stacks, const View& grad_features,
                                           const Context& context) {
  group_points_grad<Device::cuda>(
      grad_y, planes_of(grad_y, true), indices,
      {stacks.features, stacks.centres, indices.extent(1), grad_y.extent(1), false}, grad_features,
      context);
}

}  // namespace pointkit::backend
