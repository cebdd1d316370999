#pragma once

#include <string_view>

#include "checks/check.h"
#include "ops/boxes/backend.h"

namespace pointkit::ops {

inline Boxes checked_boxes(const Check& check, std::string_view name, const ConstView& boxes,
                           bool bev) {
  check.floats(name, boxes);
  const std::int64_t columns = boxes.rank() > 0 ? boxes.extent(-1) : 0;
  if (columns != 5 && columns != geometry::kParameters) {
    check.fail(ops::Name{name},
               " must have 7 columns (x y z dx dy dz yaw) or 5 (x y dx dy yaw), but has shape ",
               to_string(boxes.shape()));
  }
  return {boxes, {columns, bev || columns == 5}};
}

}  // namespace pointkit::ops
