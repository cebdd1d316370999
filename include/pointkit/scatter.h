#pragma once

#include <optional>

#include "pointkit/coalesce.h"
#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

struct ScatterOutputs {
  View y;  ///< (size, ...), the dtype of the values; a row without entries is 0
  /// For max and min: int32 or int64, the shape of `y`; the first entry that attains each, or -1.
  std::optional<View> winners = std::nullopt;
  /// (size,) int32: the entries of each row.
  std::optional<View> counts = std::nullopt;
};

struct ScatterOptions {
  Reduce reduce = Reduce::sum;
  /// A promise that `idx` never descends, which spares a GPU its sort. It is checked with the
  /// indices. If it is false and goes unchecked, entries may land in wrong rows.
  bool is_sorted = false;
};

/// Reduces row i of `values` into row idx[i] of `y`.
///
/// @param values (n, ...) floats, int32 or int64
/// @param idx    (n,) int32 or int64; -1 skips an entry
void scatter(const ConstView& values, const ConstView& idx, const ScatterOutputs& out,
             const ScatterOptions& options = {}, const Context& context = {});

struct ScatterGradOptions {
  Reduce reduce = Reduce::sum;
  std::optional<ConstView> winners = std::nullopt;  ///< which max and min need; int32 or int64
  std::optional<ConstView> counts = std::nullopt;   ///< which the mean needs; int32 or int64
};

/// The gradient of scatter; and of coalesce_sparse, coalesce and voxelize, whose `unique_indices`
/// or `inverse` take the place of `idx`.
///
/// @param grad_y      (size, ...) floats
/// @param grad_values the shape of `idx`, then the other axes of `grad_y`; its dtype
void scatter_grad(const ConstView& grad_y, const ConstView& idx, const View& grad_values,
                  const ScatterGradOptions& options = {}, const Context& context = {});

}  // namespace pointkit
