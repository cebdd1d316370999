#include "ops/voxels/merging.h"

#include "core/dispatch.h"
#include "ops/voxels/backend.h"

namespace pointkit::ops {

Survey survey(const Check& check, std::string_view name, const ConstView& x,
              const Context& context) {
  constexpr std::int64_t kMaxColumns = 65'536;
  check_entry_count(check, "entries", x.extent(0));
  if (x.rank() == 2 && x.extent(1) > kMaxColumns) {
    check.fail(ops::Name{name}, " must have a row for each entry and at most ", kMaxColumns,
               " columns, but has shape ", to_string(x.shape()));
  }
  if (x.size() == 0) return {};
  return on_device_of(x, [&]<Device D> { return backend::survey_rows<D>(x, context); });
}

Shape with_rows(std::int64_t rows, const ConstView& array, int axes) {
  Shape shape(array.shape().begin() + (axes - 1), array.shape().end());
  shape[0] = rows;
  return shape;
}

std::optional<View> winners_room(const Check& check, const std::optional<View>& winners,
                                 Reduce reduce, const Shape& shape) {
  if (!winners) return std::nullopt;
  if (!is_extreme(reduce)) check.fail("only max and min have winners");
  return check.room("winners", *winners, DType::int32, shape);
}

}  // namespace pointkit::ops
