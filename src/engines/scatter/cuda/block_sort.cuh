#pragma once

#include <array>
#include <cstdint>

#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {

/// A stable counting sort of the entries of small clouds, in two launches. A block reads all
/// entries of one cloud, and takes those that go to its own tile of rows.
struct BlockSort {
  static constexpr int kTileShift = 10;
  static constexpr int kTileRows = 1 << kTileShift;
  /// A block then sorts in about the time of CUB's launches.
  static constexpr std::int64_t kMostEntries = 32'768;
  /// Each block adds up the counts of those before it.
  static constexpr std::int64_t kMostBlocks = 4096;
  /// Reading a cloud's entries once for each tile must stay cheaper than a radix sort.
  static constexpr std::int64_t kMostReads = std::int64_t{1} << 24;

  using PerWarp = std::array<std::uint32_t, kBlockWarps>;
  struct Shared {
    PerWarp sums;
    /// Each warp has a stretch of the entries: how many go to each row, then where the next goes.
    std::array<std::array<std::uint32_t, kTileRows>, kBlockWarps> places;
  };

  Lookup lookup;
  std::int64_t slots;
  std::uint32_t* tile_counts;
  std::uint32_t* rows;
  std::uint32_t* entries;
  std::uint32_t* starts;

  /// @param most the entries of the largest cloud
  static bool suits(std::int64_t blocks, std::int64_t most) {
    return switches.short_ways && blocks > 0 && blocks <= kMostBlocks && most <= kMostEntries &&
           blocks * most <= kMostReads;
  }

  __device__ void count(std::int64_t number) const {
    std::uint32_t own = 0;
    for_own_entries(lookup.to.chunk(number, kTileShift),
                    [&](std::int64_t /*entry*/, int row) { own += row >= 0 ? 1 : 0; });
    const std::uint32_t total = sum_over_block(own).total;
    if (thread_in_block() == 0) tile_counts[number] = total;
  }

  __device__ void sort(std::int64_t number) const {
    const Chunk tile = lookup.to.chunk(number, kTileShift);
    auto& places = shared<Shared>()->places[warp_in_block()];
    for (int row = lane(); row < kTileRows; row += kWarpSize) places[row] = 0;
    __syncwarp();
    for_own_entries(tile, [&](std::int64_t /*entry*/, int row) { claim(row); });
    std::uint32_t earlier = 0;
    for (std::int64_t i = thread_in_block(); i < number; i += kBlockThreads)
      earlier += tile_counts[i];
    const std::uint32_t first = sum_over_block(earlier).total;
    place_rows(tile, first);
    for_own_entries(tile, [&](std::int64_t entry, int row) {
      const std::uint32_t position = claim(row);
      if (row < 0) return;
      rows[position] = static_cast<std::uint32_t>(tile.rows.begin + row);
      entries[position] = static_cast<std::uint32_t>(entry);
    });
    // Padding rows, and the end of the last row, are left to the last tile before them.
    const bool is_last_cloud = tile.cloud + 1 == lookup.to.count;
    const std::int64_t next_tile = is_last_cloud
                                       ? lookup.to.chunk_count(kTileShift)
                                       : lookup.to.first_chunk(tile.cloud + 1, kTileShift);
    if (number + 1 < next_tile) return;
    const std::int64_t end =
        is_last_cloud ? lookup.to.row_count + 1 : lookup.to[tile.cloud + 1].begin;
    for (auto row = tile.rows.end + thread_in_block(); row < end; row += kBlockThreads)
      starts[row] = first + tile_counts[number];
  }

  /// Calls `body(entry, row in the tile or -1)` in all lanes together, for the warp's stretch.
  template <class Body>
  __device__ void for_own_entries(const Chunk& tile, const Body& body) const {
    if (tile.rows.size() == 0) return;
    const Range own = lookup.from[tile.cloud];
    const std::int64_t stretch = round_up(ceil_div(own.size() * slots, kBlockWarps), kWarpSize);
    const std::int64_t begin = own.begin * slots + warp_in_block() * stretch;
    const std::int64_t end = smaller(begin + stretch, own.end * slots);
    const std::int64_t first_row = tile.rank << kTileShift;
    for (auto first = begin; first < end; first += kLoadsAtOnce * kWarpSize) {
      std::array<std::int64_t, kLoadsAtOnce> indices;
#pragma unroll
      for (int i = 0; i < kLoadsAtOnce; ++i) {
        const std::int64_t entry = first + i * kWarpSize + lane();
        indices[i] = entry < end ? lookup.indices[entry] : -1;
      }
#pragma unroll
      for (int i = 0; i < kLoadsAtOnce; ++i) {
        if (first + i * kWarpSize >= end) break;
        const bool is_own = indices[i] >= first_row && indices[i] - first_row < tile.rows.size();
        body(first + i * kWarpSize + lane(),
             is_own ? static_cast<int>(indices[i] - first_row) : -1);
      }
    }
  }

  /// Gives the lanes that have one row its next places, in their order.
  __device__ static std::uint32_t claim(int row) {
    auto& places = shared<Shared>()->places[warp_in_block()];
    const unsigned peers = __match_any_sync(kAllLanes, row);
    const std::uint32_t place = row < 0 ? 0 : places[row];
    __syncwarp();
    if (row >= 0 && rank_among(peers) == 0) places[row] = place + __popc(peers);
    __syncwarp();
    return place + rank_among(peers);
  }

  /// Turns the warps' counts into their first places.
  __device__ void place_rows(const Chunk& tile, std::uint32_t first) const {
    constexpr int kOwnRows = kTileRows / kBlockThreads;
    const int first_row = thread_in_block() * kOwnRows;
    auto& places = shared<Shared>()->places;
    std::uint32_t own = 0;
    for (int row = first_row; row < first_row + kOwnRows; ++row) {
      for (const auto& of_warp : places) own += of_warp[row];
    }
    std::uint32_t place = first + sum_over_block(own).before;
    for (int row = first_row; row < first_row + kOwnRows; ++row) {
      if (row < tile.rows.size()) starts[tile.rows.begin + row] = place;
      for (auto& of_warp : places) {
        const std::uint32_t count = of_warp[row];
        of_warp[row] = place;
        place += count;
      }
    }
    __syncthreads();
  }

  struct Sums {
    std::uint32_t before;  ///< of the threads before this one
    std::uint32_t total;
  };

  __device__ static Sums sum_over_block(std::uint32_t own) {
    PerWarp& of_warps = *shared<PerWarp>();
    const std::uint32_t running = warp_running_sum(own);
    if (lane() == kWarpSize - 1) of_warps[warp_in_block()] = running;
    __syncthreads();
    Sums sums = {running - own, 0};
    for (int warp = 0; warp < kBlockWarps; ++warp) {
      sums.before += warp < warp_in_block() ? of_warps[warp] : 0;
      sums.total += of_warps[warp];
    }
    __syncthreads();
    return sums;
  }
};

}  // namespace pointkit::cuda
