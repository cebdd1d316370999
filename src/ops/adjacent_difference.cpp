#include "pointkit/adjacent_difference.h"

#include "cpu/adjacent_difference.h"
#include "ops/check.h"

namespace pointkit {

void adjacent_difference(const ConstView& x, const View& flags, const Context& context) {
  const ops::Check check("adjacent_difference", context);
  check.integers("flags", flags);
  check.shape("flags", flags, x.shape());
  cpu::adjacent_difference(x, flags, context);
}

}  // namespace pointkit
