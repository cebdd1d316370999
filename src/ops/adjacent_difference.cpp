#include "pointkit/adjacent_difference.h"

#include "cpu/adjacent_difference.h"
#include "cuda/adjacent_difference.h"
#include "ops/check.h"

namespace pointkit {

void adjacent_difference(const ConstView& x, const View& flags, const Context& context) {
  const ops::Check check("adjacent_difference", x, context);
  check.integers("flags", flags);
  check.shape("flags", flags, x.shape());
  if constexpr (cuda::kBuilt) {
    if (check.on_gpu()) return cuda::adjacent_difference(x, flags, context);
  }
  cpu::adjacent_difference(x, flags, context);
}

}  // namespace pointkit
