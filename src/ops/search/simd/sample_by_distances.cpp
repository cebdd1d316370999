#include "ops/search/simd/sample_by_distances.h"

#include "core/dispatch.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd {
namespace {

/// Lowers `nearest` to a sample's row, and returns the first place of the greatest.
template <class Stored, class T>
POINTKIT_INLINE std::int64_t add_row(const Stored* row, std::int64_t size, T* nearest) {
  const std::int64_t whole = size - size % kLanes<T>;
  Vector<T> greatest_lanes = -kInfinity<T>;
  for (std::int64_t i = 0; i < whole; i += kLanes<T>) {
    const Vector<T> entries = load_as<T>(row + i);
    const Vector<T> lowered =
        xsimd::select(entries < load(nearest + i), entries, load(nearest + i));
    lowered.store_unaligned(nearest + i);
    greatest_lanes = xsimd::max(greatest_lanes, lowered);
  }
  T greatest = greatest_lane(greatest_lanes);
  for (std::int64_t i = whole; i < size; ++i) {
    const T entry = convert<T>(row[i]);
    nearest[i] = entry < nearest[i] ? entry : nearest[i];
    greatest = nearest[i] > greatest ? nearest[i] : greatest;
  }
  std::int64_t first = 0;
  while (first < whole && xsimd::none(load(nearest + first) == Vector<T>(greatest)))
    first += kLanes<T>;
  while (nearest[first] != greatest) ++first;
  return first;
}

}  // namespace

template <>
void sample_table<kIsa>(Source table, std::int64_t size, std::int64_t count, void* memory,
                        Target samples, Interruption& interruption) {
  visit_float(table.dtype, [&]<class Stored> {
    using T = Widened<Stored>;
    auto* nearest = static_cast<T*>(memory);
    for (std::int64_t i = 0; i < size; ++i) {
      const T own = convert<T>(table.as<Stored>()[i * size + i]);
      nearest[i] = own == own ? kInfinity<T> : -kInfinity<T>;
    }
    for (std::int64_t i = 0, next = 0; i < count && !interruption.is_requested(); ++i) {
      visit_index(samples.dtype,
                  [&]<class Index> { samples.as<Index>()[i] = static_cast<Index>(next); });
      next = add_row(table.as<Stored>() + next * size, size, nearest);
    }
  });
}

}  // namespace pointkit::cpu::simd
