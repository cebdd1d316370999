#pragma once

#include <array>
#include <bit>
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

static_assert(kBlockSize == 16, "the networks' numbers of steps are for this size");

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

/// Sorts and merges whole blocks of rows, each lane by itself.
template <class Keys>
class Sorter {
 public:
  using Key = typename Keys::Key;
  using Row = typename Keys::Row;

  POINTKIT_INLINE static void insert(Row* sorted, std::int64_t length, Row row) {
    for (Row* place = sorted; place < sorted + length; ++place) order(*place, row);
  }

  /// Keeps the best `length` of both in `sorted`. `others` are no more than those, and get spoiled.
  [[gnu::noinline]] static void merge(Row* sorted, std::int64_t length, Row* others,
                                      std::int64_t count) {
    sort(others, count);
    for (std::int64_t i = 0; i < count; ++i) order(sorted[length - 1 - i], others[i]);
    // The list now rises and then falls, which a bitonic merge sorts. That needs a power of two, so
    // the missing rows count as lying in front, where the best keys would stay anyway.
    const auto whole = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length)));
    halve(sorted, length, whole / 2, whole - length);
  }

  /// A bitonic sort in which every step keeps the better key in front, so rows that are missing
  /// from a power of two count as the worst.
  POINTKIT_INLINE static void sort(Row* rows, std::int64_t count) {
    each_block(kSorting, rows, count);
    for (std::int64_t run = kBlockSize; run < count; run *= 2) {
      for (std::int64_t middle = run; middle < count; middle += 2 * run) {
        const std::int64_t second = smaller(run, count - middle);
        for (std::int64_t i = 0; i < second; ++i) order(rows[middle - 1 - i], rows[middle + i]);
        halve(rows + middle - run, run + second, run / 2, 0);
      }
    }
  }

 private:
  static constexpr auto kSorting = sorting_network();
  static constexpr auto kBitonic = bitonic_network();

  POINTKIT_INLINE static void order(Row& first, Row& second) {
    for (std::size_t part = 0; part < first.size(); ++part) Keys::order(first[part], second[part]);
  }

  template <int Steps>
  POINTKIT_INLINE static void each_block(const Network<Steps>& network, Row* rows,
                                         std::int64_t count) {
    for (Row* block = rows; block < rows + count; block += kBlockSize) {
      for (std::size_t part = 0; part < block->size(); ++part) {
        std::array<Key, kBlockSize> keys;
#pragma GCC unroll 16
        for (int i = 0; i < kBlockSize; ++i) keys[i] = block[i][part];
#pragma GCC unroll 64
        for (int step = 0; step < Steps; ++step)
          Keys::order(keys[network.first[step]], keys[network.second[step]]);
#pragma GCC unroll 16
        for (int i = 0; i < kBlockSize; ++i) block[i][part] = keys[i];
      }
    }
  }

  // The steps of a bitonic merge from `gap` down, for rows that start at place `first` of it.
  static void halve(Row* rows, std::int64_t count, std::int64_t gap, std::int64_t first) {
    for (; gap >= kBlockSize; gap /= 2) {
      for (std::int64_t block = 0; block + gap < count; block += kBlockSize) {
        if (((first + block) & gap) != 0) continue;
#pragma GCC unroll 4
        for (int i = 0; i < kBlockSize; ++i) order(rows[block + i], rows[block + gap + i]);
      }
    }
    each_block(kBitonic, rows, count);
  }
};

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
