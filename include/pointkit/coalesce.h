#pragma once

#include <cstdint>
#include <optional>

#include "pointkit/allocate.h"
#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// How the values of one coordinate are merged. Sums are those of coalesce_sparse, a mean needs
/// floats, and a NaN wins a maximum or minimum.
enum class Reduce : std::uint8_t { sum, mean, max, min };

/// For U distinct coordinates among n entries. The optional ones serve a gradient.
struct CoalesceOutputs {
  View indices;  ///< (U, m) int32 or int64, ascending
  View values;   ///< (U, ...), the dtype of the values given
  View inverse;  ///< (n,) int32 or int64: each entry's row
  /// (U,) int32 or int64: the entries of each row.
  std::optional<View> counts = std::nullopt;
  /// For max and min: int32, the shape of `values`; the first entry that attains each.
  std::optional<View> winners = std::nullopt;
};

struct CoalesceOptions {
  Reduce reduce = Reduce::sum;
  /// The m extents of the sparse array, if it has any. A coordinate outside is an IndexError.
  std::optional<Shape> extents = std::nullopt;
};

/// Sorts the entries of a sparse array by their coordinates, and merges those that share them.
///
/// @param indices (n, m) int32 or int64, the first column the most significant
/// @param values  (n, ...) floats, int32 or int64
/// @return U, which is at most n
std::int64_t coalesce(const ConstView& indices, const ConstView& values,
                      const Allocate<CoalesceOutputs>& out, const CoalesceOptions& options = {},
                      const Context& context = {});
std::int64_t coalesce(const ConstView& indices, const ConstView& values, const CoalesceOutputs& out,
                      const CoalesceOptions& options = {}, const Context& context = {});

}  // namespace pointkit
