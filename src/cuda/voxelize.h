#pragma once

#include <cstdint>

#include "common/grid.h"
#include "pointkit/voxelize.h"

namespace pointkit::cuda {

Extent finite_extent(const ConstView& points, const Clouds& clouds, const Context& context);

std::int64_t voxelize(const Voxelization& job, const ConstView& features, Reduce reduce,
                      const Allocate<VoxelizeOutputs>& allocate, const Context& context);

std::int64_t hard_voxelize(const Voxelization& job, std::int64_t max_voxels,
                           const Allocate<HardVoxelizeOutputs>& allocate, const Context& context);

}  // namespace pointkit::cuda
