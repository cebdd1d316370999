#pragma once

#include <memory_resource>
#include <optional>

namespace pointkit {

/// How one call runs. Results never depend on `threads` or `scratch`.
struct Context {
  /// The most threads to use; 0 means get_num_threads().
  int threads = 0;

  /// The source of scratch memory, used only from the calling thread and only during the call.
  /// Null means the heap, through a cache that each calling thread keeps.
  std::pmr::memory_resource* scratch = nullptr;

  /// True, the default on the CPU: an index out of range throws IndexError. False: it counts as -1.
  std::optional<bool> check_indices = std::nullopt;
};

}  // namespace pointkit
