#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/elements.h"
#include "ops/gather/layout.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {

/// Indices as int32, each -1 or a row of its cloud, in segments that take in the padding too.
class CleanIndices {
 public:
  /// @param repeats_first whether -1 stands for the first index of its centre
  CleanIndices(const ConstView& idx, const Gather& gather, const Context& context,
               bool repeats_first = false);

  [[nodiscard]] const std::int32_t* data() const { return indices_.data(); }
  [[nodiscard]] const std::vector<Segment>& entries() const { return entries_; }

  /// Calls `body(segment)`, in parallel, with centres for its entries.
  template <class Body>
  void for_each_run(std::int64_t bytes_per_centre, const Context& context, const Body& body) const {
    parallel_for(centres_.empty() ? 0 : centres_.back().entries.end, grain_for(bytes_per_centre),
                 thread_count(context),
                 [&](Range range, int /*worker*/) { for_each_overlap(centres_, range, body); });
  }

 private:
  Scratch<std::int32_t> indices_;
  std::vector<Segment> centres_;
  std::vector<Segment> entries_;
};

/// Fills `groups`, one for each cloud, from `row_count` rows each. Null `indices` takes all in
/// turn.
void gather_planes(Source rows, std::int64_t row_count, const std::int32_t* indices,
                   const Groups& groups, Target out, const Context& context);

/// An array of features or results, with a row for each point whether or not its channels are
/// first.
class AsRows {
 public:
  /// @param is_read whether the rows are to start out as the array
  AsRows(const ConstView& array, bool channels_first, bool is_read, const Context& context);

  [[nodiscard]] Source source() const { return {rows_.data, rows_.dtype}; }
  [[nodiscard]] Target target() const { return rows_; }

  /// Puts what was written to target() into the array.
  void write_back() const;

 private:
  const ConstView& array_;
  const Context& context_;
  bool is_copy_;
  Scratch<std::byte> copy_;
  Target rows_;
};

}  // namespace pointkit::cpu
