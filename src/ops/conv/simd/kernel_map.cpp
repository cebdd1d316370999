#include "ops/conv/simd/kernel_map.h"

#include <bit>

#include "core/dispatch.h"
#include "runtime/simd/vector.h"

// As the outputs ascend, so does each line of their kernels. So each line has a cursor that only
// moves forward through the inputs, by a few at a time and without a branch.
namespace pointkit::cpu::simd {
namespace {

POINTKIT_INLINE std::int64_t count_below(const std::int64_t* keys, std::int64_t key) {
  std::int64_t count = 0;
  if constexpr (kIsa == Isa::baseline) {
    // SSE2 has no comparison of this width.
    for (int i = 0; i < SortedSites::kSpare; ++i) count += keys[i] < key ? 1 : 0;
  } else {
    for (int i = 0; i < SortedSites::kSpare; i += kLanes<std::int64_t>)
      count += std::popcount((load(keys + i) < key).mask());
  }
  return count;
}

template <int Length, class Index>
void merge_with(const SortedSites inputs, const SortedSites outputs, Range part,
                const KernelLines lines, std::int64_t* __restrict cursors, Index* __restrict idx) {
  const std::int64_t length = Length > 0 ? Length : lines.length;
  const std::int64_t volume = lines.count * length;
  const std::int64_t step = lines.is_reversed ? -1 : 1;
  for (auto output = part.begin; output < part.end; ++output) {
    Index* slot = idx + outputs.rows[output] * volume + (lines.is_reversed ? volume - 1 : 0);
    for (std::int64_t line = 0; line < lines.count; ++line) {
      const std::int64_t first = outputs.keys[output] + lines.offsets[line];
      std::int64_t at = cursors[line];
      std::int64_t passed = 0;
      do {
        passed = count_below(inputs.keys + at, first);
        at += passed;
      } while (passed == SortedSites::kSpare);
      cursors[line] = at;
      for (std::int64_t cell = 0; cell < length; ++cell) {
        const std::int64_t is_there = inputs.keys[at] == first + cell ? 1 : 0;
        slot[(line * length + cell) * step] = static_cast<Index>(inputs.rows[at] | (is_there - 1));
        at += is_there;
      }
    }
  }
}

}  // namespace

template <>
void merge_lines<kIsa>(const SortedSites& inputs, const SortedSites& outputs, Range part,
                       const KernelLines& lines, std::int64_t* cursors, Target idx) {
  visit_index(idx.dtype, [&]<class Index> {
    const auto merge = lines.length == 3 ? merge_with<3, Index> : merge_with<0, Index>;
    merge(inputs, outputs, part, lines, cursors, idx.as<Index>());
  });
}

}  // namespace pointkit::cpu::simd
