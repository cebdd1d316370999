#pragma once

#include <cstdint>
#include <optional>

#include "pointkit/view.h"

// Clouds are floats: (N, D) and (M, D), or (B, N, D) and (B, M, D). Distances are float64 if either
// cloud is, else float32. Indices are int32 or int64, relative to their own cloud.
namespace pointkit {

/// Makes a batch ragged. Each is (B,), int32 or int64: the lengths of padded (B, N, D) clouds,
/// where either may be left out, or the rows of stacked (N, D) clouds, where both are needed.
/// `x` is for the queries, and `y` for the points that are searched.
struct CloudCounts {
  std::optional<ConstView> x = std::nullopt;
  std::optional<ConstView> y = std::nullopt;
};

/// The distance: squared Euclidean, or Manhattan.
enum class Norm : std::uint8_t { l1 = 1, l2 = 2 };

}  // namespace pointkit
