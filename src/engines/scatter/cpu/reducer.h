#pragma once

#include <cstdint>
#include <optional>

#include "core/reduce.h"
#include "engines/scatter/cpu/scatter_add.h"

namespace pointkit::cpu {

/// scatter_add's `add` and `finish` for any reduction of the rows of `values` into those of `out`.
/// A row without entries becomes 0. There are fewer than 2^31 entries.
class Reducer {
 public:
  /// @param winners for a maximum or minimum: gets the entry that each comes from, or -1
  Reducer(Source values, std::int64_t width, Reduce reduce, Target out,
          std::optional<Target> winners);

  /// Of the `state` below, which has an element for each of a share's and starts as zeros.
  [[nodiscard]] DType state_dtype() const;

  void add(const Share& share, const simd::Picks& picks, Target state) const;

  /// @param sizes for a mean: the entries of each row of `out`
  void finish(const Share& share, Target state, const std::int32_t* sizes) const;

 private:
  void finish_extremes(const Share& share, const std::int32_t* marks) const;

  Source values_;
  std::int64_t width_;
  Reduce reduce_;
  Target out_;
  std::optional<Target> winners_;
  AddRows add_;
  RoundSums round_;
  decltype(&simd::improve_rows<Isa::baseline>) improve_;
};

}  // namespace pointkit::cpu
