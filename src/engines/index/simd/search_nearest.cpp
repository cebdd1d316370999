#include <array>

#include "core/dispatch.h"
#include "engines/index/simd/search.h"
#include "engines/index/simd/traversal.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd {
namespace {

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
      auto least = distances[0] = distance_to(first);
#pragma GCC unroll 8
      for (int i = 1; i < kAtOnce; ++i) {
        distances[i] = distance_to(first + i);
        least = xsimd::min(least, distances[i]);
      }

      winner = keep(best <= least, winner);
      best = xsimd::min(best, least);
#pragma GCC unroll 8
      for (int i = 0; i < kAtOnce; ++i) {
        winner = xsimd::max(winner, keep(distances[i] == best, Vector<T>(priorities[first + i])));
      }
    }
    best.store_aligned(&distances_[lane]);
    winner.store_aligned(&priorities_[lane]);
  }

 private:
  alignas(kVectorBytes) std::array<T, kBlockSize> distances_;
  alignas(kVectorBytes) std::array<T, kBlockSize> priorities_ = {};
};

template <class T, int Dims, Norm Metric>
void find(const Search& search, Range blocks) {
  const SpatialIndex& queries = search.queries;
  T* distances = search.distances.as<T>();
  const Target indices = search.indices;
  const std::int64_t index_bytes = size_of(indices.dtype);
  for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
    if (search.interruption.is_requested()) return;
    Nearest<T> nearest;
    Traversal<T, Dims, Metric, Nearest<T>> traversal(search.index, queries, block, nearest);
    // A block's results are scattered, so their lines are fetched while it searches.
    const std::int64_t count = smaller(kBlockSize, queries.size - block * kBlockSize);
    std::array<std::int64_t, kBlockSize> rows;
    for (int query = 0; query < kBlockSize; ++query) {
      rows[query] = Priority<T>::index(traversal.query_priorities()[query]);
    }
    for (const std::int64_t row : rows) {
      prefetch(distances, row * sizeof(T));
      prefetch(indices.data, row * index_bytes);
    }
    traversal.run();
    visit_index(indices.dtype, [&]<class Index> {
#pragma GCC unroll 4
      for (int query = 0; query < count; ++query) {
        distances[rows[query]] = nearest.distance(query);
        indices.as<Index>()[rows[query]] = static_cast<Index>(nearest.index(query));
      }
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
