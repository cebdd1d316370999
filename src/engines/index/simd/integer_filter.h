#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "engines/index/simd/search.h"
#include "engines/index/simd/sorted_lists.h"
#include "runtime/simd/transpose.h"

// In many dimensions, distances between rounded points rule out nearly all candidates, and only the
// rest are measured exactly.
//
// Rounding moves a coordinate by half a unit, and the float arithmetic before it by under 0.005. So
// a point moves by at most E = 0.51 sqrt(D), and a distance changes by at most 2E. What is left of
// 0.51 covers squares that underflow; round_to_integers() refuses spreads for which it would not.
// If k points are within the rounded distance r, they are truly within r + 2E. Each of the k
// nearest by the computed distance is then truly within (r + 2E)(1 + e), where e bounds the
// relative error of adding D squares. So its rounded distance is at most (r + 2E)(1 + e) + 2E.
namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

template <class T>
class IntegerFilter {
  using Integers = Vector<std::int32_t>;
  static constexpr int kWidth = kLanes<std::int32_t>;
  static constexpr int kVectors = kBlockSize / kWidth;
  using Row = std::array<Integers, kVectors>;  // a number for each query

  /// Points that are scored before their survivors are picked.
  static constexpr std::int64_t kChunk = 1024;
  /// With more survivors than this in a chunk, measuring all of it would be as quick.
  static constexpr std::int64_t kMostSurvivors = kChunk / 4;
  static constexpr std::int64_t kMostGroups = 3 * kMostFilteredNeighbours;
  static_assert(kChunk + kMostGroups + kMostSurvivors + kBlockSize < kFilterRows);

  struct Keys {
    using Key = Integers;
    using Row = IntegerFilter::Row;
    POINTKIT_INLINE static void order(Key& first, Key& second) {
      const Key earlier = xsimd::min(first, second);
      second = xsimd::max(first, second);
      first = earlier;
    }
  };

 public:
  /// @param memory filter_bytes()
  IntegerFilter(const Search& search, std::int64_t block, void* memory)
      : search_(search),
        points_((*search.integers)[0]),
        block_(block),
        groups_(round_up(3 * search.selection.k, kBlockSize)),
        scores_(static_cast<Row*>(memory)),
        least_(scores_ + kChunk),
        survivors_(reinterpret_cast<std::int32_t*>(least_ + kMostGroups)),
        queries_(least_ + kMostGroups + kMostSurvivors + kBlockSize) {
    for (int query = 0; query < kBlockSize; ++query) {
      const std::int32_t* row = (*search.integers)[1].row(block * kBlockSize + query);
      for (std::int64_t word = 0; word <= points_.words; ++word)
        std::memcpy(lane_of(queries_[word], query), row + word, sizeof(*row));
    }
    for (std::int64_t group = 0; group < groups_; ++group) least_[group].fill(INT32_MAX);
  }

  /// Gives `offer(lane, candidates)` a superset of each query's k nearest. Returns false, perhaps
  /// midway, if it rules out too few.
  template <class Offer>
  bool run(const Offer& offer) {
    for (std::int64_t first = 0; first < search_.index.size; first += kChunk) {
      const std::int64_t count = smaller(kChunk, search_.index.size - first);
      score(first, count);
      std::array<int, kBlockSize> counts = {};
      if (!pick(count, limits(count), counts)) return false;
      for (int lane = 0; lane < kBlockSize; lane += kLanes<T>) measure(first, lane, counts, offer);
    }
    return true;
  }

 private:
  POINTKIT_INLINE static void* lane_of(Row& row, int query) {
    return reinterpret_cast<std::byte*>(&row) + query * sizeof(std::int32_t);
  }

  /// A score is the squared distance, less the query's squared length.
  void score(std::int64_t first, std::int64_t count) const {
    constexpr int kRows = kVectors == 4 ? 2 : 8 / kVectors;  // eight sums in registers
    const std::int64_t words = points_.words;
    for (std::int64_t i = 0; i < count; i += kRows) {
      const std::int32_t* rows = points_.row(first + i);
      std::array<Row, kRows> sums;
#pragma GCC unroll 8
      for (int r = 0; r < kRows * kVectors; ++r) sums[r / kVectors][r % kVectors] = 0;
#pragma GCC unroll 2
      for (std::int64_t word = 0; word < words; ++word) {
#pragma GCC unroll 8
        for (int r = 0; r < kRows * kVectors; ++r)
          sums[r / kVectors][r % kVectors] += dot_of_halves(
              queries_[word][r % kVectors], Integers(rows[r / kVectors * (words + 1) + word]));
      }
#pragma GCC unroll 8
      for (int r = 0; r < kRows * kVectors; ++r) {
        const Integers sum = sums[r / kVectors][r % kVectors];
        scores_[i + r / kVectors][r % kVectors] =
            Integers(rows[r / kVectors * (words + 1) + words]) - sum - sum;
      }
    }
  }

  /// The points are dealt into groups. The k-th least of the groups' least scores has k points at
  /// or below it, and is not far above the k-th least of all. Sorting only renames the groups.
  [[nodiscard]] Row limits(std::int64_t count) const {
    for (std::int64_t i = 0, group = 0; i < count;
         ++i, group = group + 1 == groups_ ? 0 : group + 1) {
      for (int v = 0; v < kVectors; ++v)
        least_[group][v] = xsimd::min(least_[group][v], scores_[i][v]);
    }
    Sorter<Keys>::sort(least_, groups_);
    const auto dims = static_cast<double>(search_.index.dims);
    const double slack = 2 * 0.51 * __builtin_sqrt(dims);
    const double growth = 1 + (dims + 8) * 0x1p-23;
    std::array<std::int32_t, kBlockSize> bounds;
    std::array<std::int32_t, kBlockSize> lengths;
    std::memcpy(bounds.data(), &least_[search_.selection.k - 1], sizeof(Row));
    std::memcpy(lengths.data(), &queries_[points_.words], sizeof(Row));
    for (int query = 0; query < kBlockSize; ++query) {
      const double length = lengths[query];
      const double reach = (__builtin_sqrt(bounds[query] + length) + slack) * growth + slack;
      const double limit = reach * reach + 1 - length;
      bounds[query] = limit < INT32_MAX ? static_cast<std::int32_t>(limit) : INT32_MAX;
    }
    Row row;
    std::memcpy(static_cast<void*>(&row), bounds.data(), sizeof(Row));
    return row;
  }

  /// Lists each query's survivors in its column.
  bool pick(std::int64_t count, const Row& limits, std::array<int, kBlockSize>& counts) const {
    std::array<std::uint32_t, kChunk> wanted;  // a point, above a bit for each query
    std::int64_t size = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      std::uint64_t above = 0;
      for (int v = 0; v < kVectors; ++v)
        above |= (scores_[i][v] > limits[v]).mask() << (v * kWidth);
      wanted[size] = static_cast<std::uint32_t>(i << kBlockSize | (above ^ 0xFFFF));
      size += above != 0xFFFF ? 1 : 0;
    }
    // A round takes one bit from each point, so that no branch depends on how many it has.
    while (size > 0) {
      std::int64_t left = 0;
      for (std::int64_t i = 0; i < size; ++i) {
        const std::uint32_t entry = wanted[i];
        const int query = std::countr_zero(entry);
        if (counts[query] == kMostSurvivors) return false;
        survivors_[counts[query]++ * kBlockSize + query] =
            static_cast<std::int32_t>(entry >> kBlockSize);
        wanted[left] = entry & (entry - 1);
        left += (wanted[left] & 0xFFFF) != 0 ? 1 : 0;
      }
      size = left;
    }
    return true;
  }

  /// Adds the squares from left to right, as every search does.
  template <class Offer>
  POINTKIT_INLINE void measure(std::int64_t first, int lane,
                               const std::array<int, kBlockSize>& counts,
                               const Offer& offer) const {
    constexpr int kColumns = kTileColumns<T>;
    const std::int64_t dims = search_.index.dims;
    const std::int64_t stride = record_size(dims);
    const T* records = static_cast<const T*>(search_.index.records) + first * stride;
    const T* queries =
        static_cast<const T*>(search_.queries.blocks) + block_ * stride * kBlockSize + lane;
    int most = 0;
    for (int i = 0; i < kLanes<T>; ++i) most = counts[lane + i] > most ? counts[lane + i] : most;
    for (int slot = 0; slot < most; ++slot) {
      std::array<const T*, kLanes<T>> rows;
      std::array<T, kLanes<T>> priorities;
      for (int i = 0; i < kLanes<T>; ++i) {
        const bool exists = slot < counts[lane + i];
        rows[i] = records + (exists ? survivors_[slot * kBlockSize + lane + i] : 0) * stride;
        priorities[i] = exists ? rows[i][dims] : 0;
      }
      Vector<T> sum = T{0};
      const auto add = [&](std::int64_t axis, std::int64_t count) __attribute__((always_inline)) {
        const auto tile = load_tile<T>([&](int i) { return rows[i]; }, axis);
#pragma GCC unroll 4
        for (int i = 0; i < count; ++i) {
          const auto offset =
              load(queries + (axis + i) * kBlockSize) - xsimd::bitwise_cast<T>(tile[i]);
          sum += offset * offset;
        }
      };
      for (std::int64_t axis = 0; axis + kColumns <= dims; axis += kColumns) add(axis, kColumns);
      if (dims % kColumns != 0) add(dims - dims % kColumns, dims % kColumns);
      offer(lane, Candidate<Vector<T>>{sum, load(priorities.data())});
    }
  }

  const Search& search_;
  const IntegerCloud points_;
  std::int64_t block_;
  std::int64_t groups_;
  Row* scores_;
  Row* least_;
  std::int32_t* survivors_;
  Row* queries_;
};

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
