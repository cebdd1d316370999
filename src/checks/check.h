#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "core/clouds.h"
#include "core/device.h"
#include "core/extents.h"
#include "core/range.h"
#include "pointkit/context.h"
#include "pointkit/error.h"
#include "pointkit/view.h"

namespace pointkit::ops {

/// The index along each axis of a flat position.
Shape unravel(std::int64_t position, const Shape& shape);

std::int64_t integer_at(const ConstView& array, std::int64_t position);

/// "name[1, 7] is 12", for the element of an int32 or int64 array at a flat position.
std::string describe_element(std::string_view name, const ConstView& array, std::int64_t position);

/// An argument's name as a part of a message. In a literal it stands in backticks.
struct Name {
  std::string_view text;

  friend std::ostream& operator<<(std::ostream& out, Name name) {
    return out << '`' << name.text << '`';
  }
};

/// The checks of one call. Each names the operator, the argument, what it expected and what came.
class Check {
 public:
  /// The call runs on the device of `lead`.
  Check(std::string_view operation, const ConstView& lead, const Context& context);

  [[nodiscard]] bool on_gpu() const { return device_ != kHost; }

  template <class Error = ValueError, class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    std::ostringstream message;
    ((message << operation_ << ": ") << ... << parts);
    throw Error(message.str());
  }

  /// This and the checks built on it also check the device.
  void dtype(std::string_view name, const ConstView& array,
             std::initializer_list<DType> allowed) const;
  void floats(std::string_view name, const ConstView& array) const;
  void integers(std::string_view name, const ConstView& array) const;
  /// Floats, int32 or int64.
  void summable(std::string_view name, const ConstView& array) const;

  /// @param axes what the message shows as the expected shape, such as "(N, C)"
  void rank(std::string_view name, const ConstView& array, std::initializer_list<int> allowed,
            std::string_view axes) const;
  void shape(std::string_view name, const ConstView& array, Extents expected) const;
  void output(std::string_view name, const ConstView& array, DType dtype, Extents shape) const;

  /// The first `shape[0]` rows of an output that may have more.
  [[nodiscard]] View room(std::string_view name, const View& array, DType dtype,
                          const Shape& shape) const;
  [[nodiscard]] View index_room(std::string_view name, const View& array, const Shape& shape) const;

  /// An output for indices below `bound`.
  void index_output(std::string_view name, const ConstView& array, Extents shape,
                    std::int64_t bound) const;

  [[nodiscard]] bool checks_indices() const { return context_.check_indices.value_or(!on_gpu()); }

  /// Unless the context says not to: every index is -1 or one of its segment's rows.
  void indices(std::string_view name, const ConstView& array, std::span<const Segment> segments,
               std::string_view rows_name) const;

  /// The clouds of a stacked array of `row_count` rows.
  [[nodiscard]] Clouds stacked(std::string_view name, const ConstView& counts,
                               std::string_view array_name, std::int64_t row_count) const;

  /// The clouds of an array with `pitch` rows for each of `count`.
  [[nodiscard]] Clouds padded(std::string_view name, const std::optional<ConstView>& counts,
                              std::string_view array_name, std::int64_t count,
                              std::int64_t pitch) const;

  /// For stacked clouds: both counts are given, or neither.
  void both_counts(std::string_view x_name, const std::optional<ConstView>& x,
                   std::string_view y_name, const std::optional<ConstView>& y) const;

  void cloud_size(const Clouds& clouds) const;

  /// Pairs each cloud's entries with its rows, where the host knows both. The numbers of clouds
  /// must agree.
  [[nodiscard]] std::vector<Segment> segments(std::string_view entries_name, const Clouds& entries,
                                              std::string_view rows_name, const Clouds& rows) const;

  /// For what a GPU sorts, which it numbers in 32 bits.
  void sortable(std::string_view name, std::int64_t count) const;

 private:
  /// Nothing for counts that stay on a GPU.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> read_counts(std::string_view name,
                                                                     const ConstView& counts,
                                                                     std::string_view array_name,
                                                                     std::int64_t limit) const;

  int device_;
  std::string_view operation_;
  const Context& context_;
};

}  // namespace pointkit::ops
