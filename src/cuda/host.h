#pragma once

#include <cstdint>
#include <memory>

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit::cuda {

/// Nothing else in this folder is defined unless this is true.
constexpr bool kBuilt = POINTKIT_CUDA;

/// The most entries or rows of one sort.
constexpr std::int64_t kMaxSorted = 2'000'000'000;

/// Copies an array from its GPU, and waits for that.
void download(const ConstView& array, void* host, const Context& context);

/// A copy on the same GPU that outlives the call.
std::shared_ptr<const void> lasting_copy(const ConstView& array, const Context& context);

}  // namespace pointkit::cuda
