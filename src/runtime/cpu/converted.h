#pragma once

#include <cstddef>

#include "core/elements.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {

/// A float array in another float dtype: the array itself where it has that dtype, else a copy.
class Converted {
 public:
  Converted(const ConstView& array, DType dtype, const Context& context);

  [[nodiscard]] Source elements() const { return elements_; }

 private:
  Scratch<std::byte> copy_;
  Source elements_;
};

}  // namespace pointkit::cpu
