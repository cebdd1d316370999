#pragma once

namespace pointkit::cuda {

/// For tests, which turn these off between calls. Neither changes a result.
inline struct Switches {
  /// Small work takes kernels of its own. Without them, small input reaches those for large work.
  bool short_ways = true;
  /// Scratch comes from one block. Without that, a sanitizer knows the bounds of each buffer.
  bool arena = true;
} switches;

}  // namespace pointkit::cuda
