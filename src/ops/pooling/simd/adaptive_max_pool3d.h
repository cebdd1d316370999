#pragma once

#include <cstdint>

#include "core/elements.h"
#include "core/range.h"
#include "runtime/cpu/isa.h"

namespace pointkit::cpu::simd {

struct PoolAxis {
  std::int64_t input;
  std::int64_t output;
  const Range* windows;  ///< one for each output
};

/// An output row is the Wo outputs that share a volume, a depth and a height.
struct PoolShape {
  std::int64_t volumes;
  PoolAxis depth;
  PoolAxis height;
  PoolAxis width;
};

struct Pooling {
  PoolShape shape;
  Source x;
  Target values;
  Target indices;
  bool streaming;
};

/// From this many neighbouring elements on, a window fills vectors by itself.
constexpr std::int64_t kLargeWindowRun = 48;

/// Streams one window at a time. Right for every shape.
template <Isa>
void pool_large_windows(const Pooling& pooling, Range rows, Range columns);

/// Reduces whole rows, axis by axis. Needs windows narrower than kLargeWindowRun, and volumes that
/// an int32 can index.
template <Isa>
void pool_small_windows(const Pooling& pooling, Range rows);

/// What one call of pool_channels_last takes at most.
constexpr std::int64_t kPooledOutputs = 64;
constexpr std::int64_t kPooledChannels = 64;

/// For some outputs and channels of one volume, whose `all_channels` take turns in x. `pooling`
/// starts at that volume's first channel, and x has `readable` elements from there on.
template <Isa>
void pool_channels_last(const Pooling& pooling, std::int64_t all_channels, std::int64_t readable,
                        Range outputs, Range channels);

/// The first position in `rows` whose index is neither -1 nor in its window, or -1. With `kept`, it
/// goes on to the end, and copies the indices there with -1 in place of those.
template <Isa>
std::int64_t find_outside_window(const PoolShape& shape, Source indices, Range rows,
                                 std::int64_t* kept);

}  // namespace pointkit::cpu::simd
