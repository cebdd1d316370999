#pragma once

#include <cstdint>

#include "core/clouds.h"

namespace pointkit {

/// The checked shape of a call that gathers features.
struct Gather {
  Clouds features;
  Clouds centres;
  std::int64_t slots;  ///< indices for each centre
  std::int64_t channels;
  bool channels_first;
};

/// Where the elements of a row of features or of results are.
struct RowLayout {
  std::int64_t channels;
  std::int64_t plane;  ///< the rows of a cloud if channels are first, and else 1

  static RowLayout of(const ConstView& array, const Gather& gather) {
    return {gather.channels, gather.channels_first
                                 ? larger(array.size() / (array.extent(0) * gather.channels), 1)
                                 : 1};
  }

  /// Channel 0; each next one is `plane` further.
  [[nodiscard]] POINTKIT_PORTABLE std::int64_t start(std::int64_t row) const {
    return plane == 1 ? row * channels : row + row / plane * (channels - 1) * plane;
  }
};

/// The checked clouds of stack_group_points.
struct Stacks {
  Clouds features;
  Clouds centres;
  std::vector<Segment> segments;  ///< of the flat indices, where the host knows the counts
};

/// Some channels of an array of shape (count, all_channels, size).
struct Groups {
  std::int64_t count;
  std::int64_t all_channels;
  std::int64_t size;
  std::int64_t first_channel = 0;

  [[nodiscard]] constexpr std::int64_t channels() const { return all_channels - first_channel; }

  /// The layout of query_and_group, which with channels first is also that of group_points.
  static Groups of(const Gather& gather, std::int64_t first_channel) {
    const std::int64_t all = first_channel + gather.channels;
    if (!gather.channels_first) return {gather.centres.row_count, all, gather.slots, first_channel};
    return {gather.centres.count, all, gather.centres.padded.value_or(0) * gather.slots,
            first_channel};
  }

  /// Where channel 0 of an entry is.
  template <class Size>
  [[nodiscard]] POINTKIT_PORTABLE std::int64_t place(std::int64_t entry,
                                                     const Size& by_size) const {
    return entry + entry / by_size * (all_channels - 1) * size;
  }
};

}  // namespace pointkit
