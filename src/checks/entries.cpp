#include "checks/entries.h"

#include "core/dispatch.h"

namespace pointkit::ops {

void check_entry_count(const Check& check, std::string_view name, std::int64_t count) {
  if (count > kMaxSorted) {
    check.fail("there may be ", kMaxSorted, " ", name, ", but there are ", count);
  }
}

void check_reducible(const Check& check, std::string_view name, const ConstView& values,
                     Reduce reduce) {
  check.summable(name, values);
  if (reduce == Reduce::mean && !is_float(values.dtype())) {
    check.fail<TypeError>(Name{name}, " must be floats for a mean, but is ",
                          name_of(values.dtype()));
  }
}

}  // namespace pointkit::ops
