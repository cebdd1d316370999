#pragma once

#include <span>

#include "core/elements.h"
#include "core/range.h"
#include "ops/gather/layout.h"
#include "pointkit/context.h"
#include "pointkit/view.h"

// The entries of `segments` are the flat positions in `indices`.
namespace pointkit::cpu {

/// If `y` has more channels than `features`, its first ones are copied from `prefix`.
void gather_groups(const ConstView& features, const ConstView& indices,
                   std::span<const Segment> segments, const View& y, const Context& context,
                   Source prefix = {});

/// The gradient: adds each entry's channels to its row.
void scatter_groups(Source grad_y, const Groups& groups, Source indices,
                    std::span<const Segment> segments, Target rows, const Context& context);

}  // namespace pointkit::cpu
