#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/device.h"
#include "core/reduce.h"
#include "engines/sort/keys.h"
#include "pointkit/coalesce.h"

namespace pointkit {

/// The reduction that `coalesce` and `voxelize` share. `values` has a row for each entry.
struct Merge {
  const ConstView& values;
  Reduce reduce;
  const View& out;
  const std::optional<View>& winners;
};

/// Entries sorted by their keys, with the runs of equal ones numbered. Dropped entries come last,
/// as a run that is not counted.
class SortedRuns {
 public:
  [[nodiscard]] virtual std::int64_t count() const = 0;

  /// Each entry's run, or -1.
  virtual void write_inverse(const View& inverse) const = 0;
  virtual void write_sizes(const View& sizes) const = 0;
  virtual void write_first_entries(const View& first) const = 0;
  /// The row of `x` for each run's first entry. Both have one dtype, or are int32 and int64.
  virtual void write_first_rows(const ConstView& x, const View& rows) const = 0;
  virtual void merge(const Merge& merge) const = 0;

 protected:
  ~SortedRuns() = default;
};

}  // namespace pointkit

namespace pointkit::backend {

/// The ranges of the columns of an (n,) or (n, m) array that is not empty. A GPU is waited for.
template <Device>
Survey survey_rows(const ConstView& x, const Context& context);

/// Hands `use` the runs of equal rows of that array, and returns their number.
/// @param width the values that `use` merges for each row, so that scratch can be set aside
template <Device>
std::int64_t sort_rows(const ConstView& x, const Survey& survey, std::int64_t width,
                       const Context& context, const std::function<void(const SortedRuns&)>& use);

}  // namespace pointkit::backend
