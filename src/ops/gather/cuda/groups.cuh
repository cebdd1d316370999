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

/// The scratch of AsRows, at most.
inline std::int64_t copy_bytes(const ConstView& array, bool is_copied) {
  return is_copied ? array.size() * size_of(array.dtype()) : 0;
}

/// An array by entry and channel, where it lies.
template <class T>
class Channels {
 public:
  /// @param groups absent if the array has a row of `channels` for each entry
  Channels(const ConstView& array, const std::optional<Groups>& groups, std::int64_t channels)
      : array_(array), groups_(groups.value_or(Groups{0, channels, 1})), size_(groups_.size) {}

  __device__ T operator()(std::int64_t entry, std::int64_t channel) const {
    return array_[place(entry, channel)];
  }
  __device__ void set(std::int64_t entry, std::int64_t channel, T value) const {
    array_.set(place(entry, channel), value);
  }

  /// How many entries of one channel lie side by side.
  [[nodiscard]] std::int64_t run() const { return groups_.size; }

 private:
  [[nodiscard]] __device__ std::int64_t place(std::int64_t entry, std::int64_t channel) const {
    if (groups_.size == 1) return entry * groups_.all_channels + groups_.first_channel + channel;
    return groups_.place(entry, size_) + (groups_.first_channel + channel) * groups_.size;
  }

  Floats<T> array_;
  Groups groups_;
  Divisor size_;
};

/// Both sides of a gather.
struct DeviceGather : DeviceCloudPair {
  DeviceGather(const Gpu& gpu, const ConstView& idx, const Clouds& centres, const Clouds& features,
               std::int64_t slots)
      : DeviceCloudPair(gpu, centres, features),
        lookup{Integers(idx), x.rows(), y.rows(), Divisor(slots)} {}

  Lookup lookup;
};

inline std::int64_t table_bytes(const Gather& gather) {
  return table_bytes(gather.centres) + table_bytes(gather.features);
}

}  // namespace pointkit::cuda
