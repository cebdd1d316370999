#include <array>

#include "core/dispatch.h"
#include "engines/index/simd/group_walk.h"
#include "engines/index/simd/search.h"
#include "engines/index/simd/traversal.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd {
namespace {

/// Combines `Count` values as a tree, whose steps do not all wait for each other.
template <int Count, int First = 0, class Value, class Combine>
POINTKIT_INLINE auto fold(const Value& value, const Combine& combine) {
  if constexpr (Count == 1) {
    return value(First);
  } else {
    return combine(fold<Count / 2, First>(value, combine),
                   fold<Count / 2, First + Count / 2>(value, combine));
  }
}

template <class T>
class Nearest {
 public:
  Nearest() {
    for (T& distance : distances_) distance = kInfinity<T>;
  }

  [[nodiscard]] T distance(int query) const { return distances_[query]; }
  [[nodiscard]] std::int64_t index(int query) const {
    return Priority<T>::index(priorities_[query]);
  }

  [[nodiscard]] POINTKIT_INLINE T reach() const {
    auto greatest = load(distances_.data());
    for (int lane = kLanes<T>; lane < kBlockSize; lane += kLanes<T>) {
      greatest = xsimd::max(greatest, load(&distances_[lane]));
    }
    return greatest_lane(greatest);
  }

  [[nodiscard]] POINTKIT_INLINE Vector<T> reaches(int lane) const {
    return load(&distances_[lane]);
  }

  // An equally distant box matters only if it holds a lower index, so piles of duplicates prune.
  [[nodiscard]] POINTKIT_INLINE auto wants(int lane, Vector<T> distances, T priority) const {
    const auto best = load(&distances_[lane]);
    return (distances < best) |
           ((distances == best) & (Vector<T>(priority) > load(&priorities_[lane])));
  }

  // Every distance is exact at once: most blocks that get here hold a nearer point for some query,
  // so a cheaper bound in front only adds work.
  template <class DistanceTo>
  POINTKIT_INLINE void take(int lane, const DistanceTo& distance_to, const T* priorities) {
    constexpr int kAtOnce = 8;  // distances that stay in registers
    auto best = load(&distances_[lane]);
    auto winner = load(&priorities_[lane]);
#pragma GCC unroll 2
    for (int first = 0; first < kBlockSize; first += kAtOnce) {
      std::array<Vector<T>, kAtOnce> distances;
#pragma GCC unroll 8
      for (int i = 0; i < kAtOnce; ++i) distances[i] = distance_to(first + i);
      const auto least = fold<kAtOnce>([&](int i) { return distances[i]; },
                                       [](auto a, auto b) { return xsimd::min(a, b); });
      winner = keep(best <= least, winner);
      best = xsimd::min(best, least);
      // A priority is positive, so its bits order as integers, which more units can compare.
      using Bits = IntegerLike<T>;
      const auto greater = [](Vector<T> a, Vector<T> b) {
        if constexpr (sizeof(T) == 4 && kIsa != Isa::baseline)
          return xsimd::bitwise_cast<T>(
              xsimd::max(xsimd::bitwise_cast<Bits>(a), xsimd::bitwise_cast<Bits>(b)));
        else
          return xsimd::max(a, b);
      };
      winner = greater(
          winner,
          fold<kAtOnce>(
              [&](int i) { return keep(distances[i] == best, Vector<T>(priorities[first + i])); },
              greater));
    }
    best.store_aligned(&distances_[lane]);
    winner.store_aligned(&priorities_[lane]);
  }

 private:
  alignas(kVectorBytes) std::array<T, kBlockSize> distances_;
  alignas(kVectorBytes) std::array<T, kBlockSize> priorities_ = {};
};

/// For `count` blocks, which `walk(collectors)` searches.
template <class T, int Count, class Walk>
POINTKIT_INLINE void find_for_blocks(const Search& search, std::int64_t first_block,
                                     const Walk& walk) {
  const SpatialIndex& queries = search.queries;
  T* distances = search.distances.as<T>();
  const Target indices = search.indices;
  const std::int64_t index_bytes = indices.dtype == DType::int64 ? 8 : 4;
  // The results are scattered, so their lines are fetched during the search.
  std::array<std::int64_t, Count * kBlockSize> rows;
  for (int block = 0; block < Count; ++block) {
    const T* priorities = queries.block<T, 0>(first_block + block) + queries.dims * kBlockSize;
    for (int query = 0; query < kBlockSize; ++query)
      rows[block * kBlockSize + query] = Priority<T>::index(priorities[query]);
  }
  for (const std::int64_t row : rows) {
    prefetch(distances, row * sizeof(T));
    prefetch(indices.data, row * index_bytes);
  }
  std::array<Nearest<T>, Count> nearest;
  walk(nearest.data());
  visit_index(indices.dtype, [&]<class Index> {
    for (int block = 0; block < Count; ++block) {
      const std::int64_t count =
          smaller(kBlockSize, queries.size - (first_block + block) * kBlockSize);
#pragma GCC unroll 4
      for (int query = 0; query < count; ++query) {
        const std::int64_t row = rows[block * kBlockSize + query];
        distances[row] = nearest[block].distance(query);
        indices.as<Index>()[row] = static_cast<Index>(nearest[block].index(query));
      }
    }
  });
}

template <class T, int Dims, Norm Metric>
void find(const Search& search, Range blocks) {
  for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
    if (search.interruption.is_requested()) return;
    if constexpr (Dims > 0) {
      using Group = GroupWalk<T, Dims, Nearest<T>>;
      if (block % kFanOut == 0 && block + kFanOut <= blocks.end && !may_be_apart(search) &&
          Group::can_walk(search.index, search.queries)) {
        find_for_blocks<T, kFanOut>(search, block, [&](Nearest<T>* nearest) {
          Group(search.index, search.queries, block, nearest).run();
        });
        block += kFanOut - 1;
        continue;
      }
    }
    if (may_be_apart(search) && find_if_apart<kIsa>(search, block)) continue;
    find_for_blocks<T, 1>(search, block, [&](Nearest<T>* nearest) {
      Traversal<T, Dims, Metric, Nearest<T>>(search.index, search.queries, block, *nearest).run();
    });
  }
}

}  // namespace

template <>
void find_nearest<kIsa>(const Search& search, Range blocks) {
  visit_space(search.queries, search.selection.norm,
              [&]<class T, int Dims, Norm Metric> { find<T, Dims, Metric>(search, blocks); });
}

}  // namespace pointkit::cpu::simd
