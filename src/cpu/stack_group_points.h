#pragma once

#include <span>

#include "common/range.h"
#include "pointkit/context.h"
#include "pointkit/view.h"

// The entries of `segments` are the flat positions in `indices`.
namespace pointkit::cpu {

void stack_group_points(const ConstView& features, const ConstView& indices,
                        std::span<const Segment> segments, const View& y, const Context& context);

void stack_group_points_grad(const ConstView& grad_y, const ConstView& indices,
                             std::span<const Segment> segments, const View& grad_features,
                             const Context& context);

}  // namespace pointkit::cpu
