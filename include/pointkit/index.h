#pragma once

#include <memory>
#include <memory_resource>
#include <optional>

#include "pointkit/context.h"
#include "pointkit/view.h"

namespace pointkit {

/// The source of an Index's memory on a GPU, which the Index keeps alive. Null means cudaMalloc.
using LastingMemory = std::shared_ptr<std::pmr::memory_resource>;

/// A constant snapshot of a cloud or a batch, indexed once for many searches. Copies share it, and
/// any number of threads may search it.
class Index {
 public:
  /// Copies the points. On a GPU it waits for the stream, so that any other may search.
  /// @param counts as in CloudCounts; the queries of a search need only their own
  explicit Index(const ConstView& points, const std::optional<ConstView>& counts = std::nullopt,
                 const Context& context = {}, const LastingMemory& device_memory = nullptr);

  struct Snapshot;
  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }

 private:
  std::shared_ptr<const Snapshot> snapshot_;
};

/// The type of an argument that is searched: pass a view or an Index.
class Searched {
 public:
  Searched(const ConstView& points) : points_(&points) {}
  Searched(const Index& index);

  [[nodiscard]] const ConstView& points() const { return *points_; }
  /// Null for a view.
  [[nodiscard]] const Index* index() const { return index_; }

 private:
  const ConstView* points_;
  const Index* index_ = nullptr;
};

}  // namespace pointkit
