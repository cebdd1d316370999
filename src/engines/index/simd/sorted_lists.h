#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engines/index/cpu/spatial_index.h"
#include "engines/index/simd/candidates.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// The places that a sorting network puts in order, step by step.
template <int Steps>
struct Network {
  int first[Steps];   // NOLINT(*-c-arrays)
  int second[Steps];  // NOLINT(*-c-arrays)
};

/// Batcher's odd-even merge sort of a block.
consteval auto sorting_network() {
  Network<63> network = {};
  int step = 0;
  for (int run = 1; run < kBlockSize; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int i = gap % run; i + gap < kBlockSize; ++i) {
        if ((i - gap % run) / gap % 2 != 0 || i / (2 * run) != (i + gap) / (2 * run)) continue;
        network.first[step] = i;
        network.second[step++] = i + gap;
      }
    }
  }
  return network;
}

/// Sorts a block that first rises and then falls, or the other way round.
consteval auto bitonic_network() {
  Network<32> network = {};
  int step = 0;
  for (int gap = kBlockSize / 2; gap > 0; gap /= 2) {
    for (int i = 0; i < kBlockSize; ++i) {
      if ((i & gap) != 0) continue;
      network.first[step] = i;
      network.second[step++] = i + gap;
    }
  }
  return network;
}

/// One sorted list for each lane, in whole blocks of rows. Only the first `length` are kept exact.
template <class Keys>
struct SortedLists {
  using Key = typename Keys::Key;
  using Row = typename Keys::Row;
  using Block = std::array<Key, kBlockSize>;

  Row* rows;
  std::int64_t length;

  /// Whether merging a whole block takes fewer steps than inserting `count` of its rows.
  [[nodiscard]] POINTKIT_INLINE bool prefers_merge(int count) const {
    // In comparisons, roughly: a part for sorting the block, and one for each chunk that it meets.
    return count * length > 24 + 80 * ceil_div(length, kBlockSize);
  }

  POINTKIT_INLINE void insert(Row row) const {
    for (Row* place = rows; place < rows + length; ++place) {
      for (std::size_t part = 0; part < row.size(); ++part) Keys::order((*place)[part], row[part]);
    }
  }

  [[gnu::noinline]] void merge(const std::array<Row, kBlockSize>& block, std::size_t part) const {
    Block carried;
#pragma GCC unroll 16
    for (int i = 0; i < kBlockSize; ++i) carried[i] = block[i][part];
    sort(kSorting, carried);
    for (Row* chunk = rows; chunk < rows + length; chunk += kBlockSize) {
      if (!Keys::any_precedes(carried[0], chunk[kBlockSize - 1][part])) continue;
      Block kept;
#pragma GCC unroll 16
      for (int i = 0; i < kBlockSize; ++i) {
        kept[i] = chunk[i][part];
        Keys::order(kept[i], carried[kBlockSize - 1 - i]);
      }
      sort(kBitonic, kept);
#pragma GCC unroll 16
      for (int i = 0; i < kBlockSize; ++i) chunk[i][part] = kept[i];
      if (chunk + kBlockSize >= rows + length) return;
      sort(kBitonic, carried);
    }
  }

 private:
  static constexpr auto kSorting = sorting_network();
  static constexpr auto kBitonic = bitonic_network();

  template <int Steps>
  POINTKIT_INLINE static void sort(const Network<Steps>& network, Block& keys) {
#pragma GCC unroll 64
    for (int step = 0; step < Steps; ++step)
      Keys::order(keys[network.first[step]], keys[network.second[step]]);
  }
};

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
