#include "cpu/simd/convert.h"

#include <cstring>

#include "common/dispatch.h"
#include "common/half.h"
#include "cpu/simd/vector.h"

namespace pointkit::cpu::simd {

template <>
void convert_elements<kIsa>(Source from, std::int64_t count, Target to) {
  if (!is_float(from.dtype)) {
    std::memcpy(to.data, from.data, count * size_of(from.dtype));
    return;
  }
  visit_float(from.dtype, [&]<class From> {
    visit_float(to.dtype, [&]<class To> {
      const From* __restrict in = from.as<From>();
      To* __restrict out = to.as<To>();
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) {
        const auto value = convert<Widened<From>>(in[i]);
        const To result = convert<To>(value == value ? value : kNaN<Widened<From>>);
        if constexpr (kIsHalf<To>) {
          out[i].bits = result.bits;  // GCC vectorizes no store of a whole struct
        } else {
          out[i] = result;
        }
      }
    });
  });
}

}  // namespace pointkit::cpu::simd
