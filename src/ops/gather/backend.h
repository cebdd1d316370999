#pragma once

#include <optional>

#include "core/device.h"
#include "ops/gather/layout.h"
#include "pointkit/context.h"
#include "pointkit/group_points.h"

namespace pointkit::backend {

template <Device>
void group_points(const ConstView& features, const ConstView& idx, const Gather& gather,
                  const View& y, const Context& context);

/// The same for masks and labels, for which the tiles of group_points are not worth compiling.
template <Device>
void group_bytes(const ConstView& features, const ConstView& idx, const Gather& gather,
                 const View& y, const Context& context);

/// `groups` is absent where `grad_y` has a row for each index.
template <Device>
void group_points_grad(const ConstView& grad_y, const std::optional<Groups>& groups,
                       const ConstView& idx, const Gather& gather, const View& grad_features,
                       const Context& context);

template <Device>
void weighted_gather(const ConstView& features, const ConstView& idx, const ConstView& weights,
                     const Gather& gather, const View& y, const Context& context);

template <Device>
void weighted_gather_grad(const ConstView& features, const ConstView& idx, const ConstView& weights,
                          const ConstView& grad_y, const Gather& gather,
                          const std::optional<View>& grad_features,
                          const std::optional<View>& grad_weights, const Context& context);

/// Offsets are divided by `unit`.
template <Device>
void query_and_group(const ConstView& query, const ConstView& points,
                     const std::optional<ConstView>& features, const CloudPairs& pairs,
                     const Gather& gather, double unit, const View& grouped, const View& idx,
                     const Context& context);

template <Device>
void query_and_group_grad(const ConstView& query, const ConstView& idx,
                          const ConstView& grad_grouped, const Gather& gather, double unit,
                          DType sum_dtype, const GroupedGradients& out, const Context& context);

template <Device>
void stack_group_points(const ConstView& features, const ConstView& indices, const Stacks& stacks,
                        const View& y, const Context& context);

template <Device>
void stack_group_points_grad(const ConstView& grad_y, const ConstView& indices,
                             const Stacks& stacks, const View& grad_features,
                             const Context& context);

}  // namespace pointkit::backend
