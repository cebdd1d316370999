#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "engines/sort/backend.h"
#include "ops/voxels/grid.h"
#include "ops/voxels/window_scan.h"
#include "pointkit/scatter.h"
#include "pointkit/voxelize.h"

namespace pointkit::backend {

template <Device>
void adjacent_difference(const ConstView& x, const View& flags, const Context& context);

template <Device>
void coalesce_sparse(const ConstView& unique_indices, const ConstView& indices,
                     const ConstView& values, const View& new_indices, const View& new_values,
                     const Context& context);

template <Device>
void scatter(const ConstView& values, const ConstView& idx, const ScatterOutputs& out,
             const ScatterOptions& options, const Context& context);

template <Device>
void scatter_grad(const ConstView& grad_y, const ConstView& idx, const View& grad_values,
                  const ScatterGradOptions& options, const Context& context);

/// `coalesce` with sums, if the device has a quicker way than sorting for this input.
template <Device>
std::optional<std::int64_t> add_without_sorting(const ConstView& indices, const Survey& survey,
                                                const ConstView& values,
                                                const Allocate<CoalesceOutputs>& allocate,
                                                const Context& context);

template <Device>
Extent finite_extent(const ConstView& points, const Clouds& clouds, const Context& context);

/// Writes the cell of each run.
using WriteCoords = std::function<void(const View& coords)>;

/// Hands `use` the runs of points in one cell, and returns their number.
/// @param width as for sort_rows
template <Device>
std::int64_t sort_cells(const Voxelization& job, std::int64_t width, const Context& context,
                        const std::function<void(const SortedRuns&, const WriteCoords&)>& use);

template <Device>
void voxel_cells(const Voxelization& job, const View& cells, bool zyx, const Context& context);

template <Device>
std::int64_t hard_voxelize(const Voxelization& job, std::int64_t max_voxels,
                           const Allocate<HardVoxelizeOutputs>& allocate, const Context& context);

template <Device>
void voxel_query(const ConstView& query, const ConstView& points, const ConstView& cells,
                 const ConstView& grid, const WindowScan& scan, const View& idx,
                 const Context& context);

}  // namespace pointkit::backend
