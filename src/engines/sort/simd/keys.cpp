#include "engines/sort/simd/keys.h"

#include "core/dispatch.h"
#include "engines/sort/simd/key_block.h"
#include "runtime/cpu/prefetch.h"

namespace pointkit::cpu::simd {
namespace {

void load_ordinals(Source x, std::int64_t width, std::int64_t column, Range block, Ordinals& out) {
  visit_any(x.dtype, [&]<class T> {
    const T* first = x.as<T>() + block.begin * width + column;
    const std::int64_t count = block.size();
    // Each column asks for its share of the next block.
    prefetch(first, (kKeyBlock * width + column * (kKeyBlock - 1)) * sizeof(T),
             kKeyBlock * sizeof(T));
    if (!std::is_integral_v<T> || width == 1) {
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) out[i] = ordinal(first[i], block.begin + i);
    } else {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < count; ++i) out[i] = ordinal(first[i * width], 0);
    }
  });
}

}  // namespace

template <>
void survey_rows<kIsa>(Source x, std::int64_t width, Range rows, Span<std::uint64_t>* columns) {
  alignas(kVectorBytes) Ordinals ordinals;
  for (std::int64_t first = rows.begin; first < rows.end; first += kKeyBlock) {
    const std::int64_t count = smaller(kKeyBlock, rows.end - first);
    for (std::int64_t column = 0; column < width; ++column) {
      load_ordinals(x, width, column, {first, first + count}, ordinals);
      std::uint64_t low = columns[column].low;
      std::uint64_t high = columns[column].high;
      for (std::int64_t i = 0; i < count; ++i) {
        low = ordinals[i] < low ? ordinals[i] : low;
        high = ordinals[i] > high ? ordinals[i] : high;
      }
      columns[column] = {low, high};
    }
  }
}

template <>
void pack_rows<kIsa>(Source x, std::int64_t width, const Packing& packing) {
  alignas(kVectorBytes) Ordinals ordinals;
  for (auto first = packing.entries.begin; first < packing.entries.end; first += kKeyBlock) {
    const Range block = {first, smaller(first + kKeyBlock, packing.entries.end)};
    const auto column = [&](std::int64_t number) {
      load_ordinals(x, width, number, block, ordinals);
      return [&](std::int64_t i) { return ordinals[i]; };
    };
    pack_block(packing, block, column, [](std::int64_t /*row*/) { return true; });
  }
}

}  // namespace pointkit::cpu::simd
