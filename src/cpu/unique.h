#pragma once

#include <cstdint>

#include "common/keys.h"
#include "pointkit/coalesce.h"
#include "pointkit/unique.h"

namespace pointkit::cpu {

std::int64_t unique(const ConstView& x, const Survey& survey,
                    const Allocate<UniqueOutputs>& allocate, const Context& context);

std::int64_t coalesce(const ConstView& indices, const Survey& survey, const ConstView& values,
                      Reduce reduce, const Allocate<CoalesceOutputs>& allocate,
                      const Context& context);

}  // namespace pointkit::cpu
