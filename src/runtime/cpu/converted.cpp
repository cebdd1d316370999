#include "runtime/cpu/converted.h"

#include "runtime/cpu/parallel.h"
#include "runtime/simd/convert.h"

namespace pointkit::cpu {

Converted::Converted(const ConstView& array, DType dtype, const Context& context)
    : copy_(context, array.dtype() == dtype ? 0 : array.size() * size_of(dtype)),
      elements_(source(array)) {
  if (array.dtype() == dtype) return;
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::convert_elements<isa>; });
  const std::int64_t grain = grain_for(size_of(dtype));
  parallel_for(array.size(), grain, thread_count(context), [&](Range range, int /*worker*/) {
    kernel(elements_ + range.begin, range.size(), Target{copy_.data(), dtype} + range.begin);
  });
  elements_ = {copy_.data(), dtype};
}

}  // namespace pointkit::cpu
