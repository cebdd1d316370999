#pragma once

#include "core/elements.h"
#include "ops/gather/layout.h"
#include "runtime/cuda/clouds.cuh"

namespace pointkit::cuda {

/// Fills `groups` from the rows that `lookup` names.
/// @param repeats_first whether an entry without a row takes that of its centre's first entry
void gather_groups(const Gpu& gpu, const void* rows, const Lookup& lookup, bool repeats_first,
                   const Groups& groups, Target out);

/// The channels in use of an array of groups, with a row for each entry. Reading one entry's
/// channels in place would fetch a whole sector of memory for each.
class AsRows {
 public:
  /// @param groups  absent if the array has such rows already
  /// @param is_read whether the rows are to start out as the array
  AsRows(const Gpu& gpu, const ConstView& array, const std::optional<Groups>& groups, bool is_read);

  /// One-dimensional.
  [[nodiscard]] const View& view() const { return rows_; }

  /// Puts what was written to view() into the array.
  void write_back() const;

 private:
  const Gpu& gpu_;
  Target array_;
  std::optional<Groups> groups_;
  Buffer<std::byte> copy_;
  View rows_;
};

/// The groups of a (B, C, N) array, if its channels are first.
inline std::optional<Groups> planes_of(const ConstView& array, bool channels_first) {
  if (!channels_first) return std::nullopt;
  return Groups{array.extent(0), array.extent(1), array.extent(2)};
}

/// Both sides of a gather.
struct DeviceGather {
  DeviceGather(const Gpu& gpu, const ConstView& idx, const Clouds& centres, const Clouds& features,
               std::int64_t slots)
      : from(gpu, centres),
        to(gpu, features),
        lookup{Integers(idx), from.rows(), to.rows(), Divisor(slots)} {}

  DeviceClouds from;
  DeviceClouds to;
  Lookup lookup;
};

}  // namespace pointkit::cuda
