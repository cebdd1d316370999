#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "ops/gather/layout.h"
#include "runtime/cuda/divisor.cuh"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/launch.cuh"

namespace pointkit::cuda {

/// Cuts an (M, C, S) array into tiles, one for each block, and moves a tile between shared memory
/// and either layout: groups, (M, C, S), or one row of C for each of the M * S entries.
template <class Word>
class GroupTiles {
 public:
  static constexpr int kMaxEntries = 512;
  static constexpr int kMaxChannels = 256 / sizeof(Word);  // two cache lines of a row
  // Rows lie an odd number of banks apart, or as near as the word allows.
  static constexpr int kPadding = sizeof(Word) == 2 ? 2 : 1;
  static constexpr int kCapacity = 64 * (kMaxChannels + kPadding);

  struct Shared {
    std::array<std::int64_t, kMaxEntries> rows;  ///< each entry's; -1 stands for zeros
    std::array<Word, kCapacity> words;
  };

  /// Where a tile starts.
  struct Corner {
    std::int64_t centre;
    std::int64_t channel;
    std::int64_t slot;
  };

  /// @param first the first channel in use of the first group
  GroupTiles(const Groups& groups, const void* first, const void* rows)
      : centres_(groups.count),
        channels_(groups.channels()),
        all_channels_(groups.all_channels),
        slots_(groups.size),
        wide_rows_(channels_ % kWide == 0 && Pack<Word>::can_start_at(rows)),
        wide_groups_(slots_ % kWide == 0 && Pack<Word>::can_start_at(first)),
        tile_channels_(smaller(channels_, kMaxChannels)),
        pitch_(static_cast<int>(round_up(tile_channels_.value(), 2 * kPadding)) + kPadding),
        tile_slots_(smaller(slots_, room())),
        tile_centres_(room() / static_cast<int>(tile_slots_.value())),
        row_packs_(tile_channels_.value() / (wide_rows_ ? kWide : 1)),
        slot_packs_(tile_slots_.value() / (wide_groups_ ? kWide : 1)),
        channel_tiles_(ceil_div(channels_, tile_channels_.value())),
        slot_tiles_(ceil_div(slots_, tile_slots_.value())) {}

  [[nodiscard]] std::int64_t count() const {
    return ceil_div(centres_, tile_centres_) * channel_tiles_.value() * slot_tiles_.value();
  }

  [[nodiscard]] __device__ Corner corner(std::int64_t tile) const {
    const std::int64_t slot = slot_tiles_.peel(tile) * tile_slots_.value();
    const std::int64_t channel = channel_tiles_.peel(tile) * tile_channels_.value();
    return {tile * tile_centres_, channel, slot};
  }

  /// Notes `row_of(entry)` for each entry of the tile.
  template <class RowOf>
  __device__ void find_rows(const Corner& corner, const RowOf& row_of) const {
    for (int i = thread_in_block(); i < entries(); i += kBlockThreads) {
      std::int64_t centre = i;
      const std::int64_t slot = corner.slot + tile_slots_.peel(centre);
      centre += corner.centre;
      shared<Shared>()->rows[i] =
          centre < centres_ && slot < slots_ ? row_of(centre * slots_ + slot) : -1;
    }
  }

  // These read from an array that is const, and write to one that is not.
  template <class Array>
  __device__ void move_rows(const Corner& corner, Array* rows) const {
    wide_rows_ ? move_rows<kWide>(corner, rows) : move_rows<1>(corner, rows);
  }
  template <class Array>
  __device__ void move_groups(const Corner& corner, Array* groups) const {
    wide_groups_ ? move_groups<kWide>(corner, groups) : move_groups<1>(corner, groups);
  }

 private:
  static constexpr int kWide = kPackSize<Word>;

  [[nodiscard]] int room() const {
    return static_cast<int>(smaller(kCapacity / pitch_, kMaxEntries)) / kWide * kWide;
  }
  [[nodiscard]] __device__ int entries() const {
    return tile_centres_ * static_cast<int>(tile_slots_.value());
  }

  // A pack in global memory, where -1 stands for zeros, and the first of its words in the tile.
  struct Place {
    std::int64_t offset;
    int word;
  };

  template <int Size, class Array, class PlaceOf>
  __device__ static void move(Array* array, int count, int word_stride, const PlaceOf& place_of) {
    auto& words = shared<Shared>()->words;
    if constexpr (std::is_const_v<Array>) {
      for (int first = thread_in_block(); first < count; first += kLoadsAtOnce * kBlockThreads) {
        std::array<Pack<Word, Size>, kLoadsAtOnce> packs = {};
        std::array<int, kLoadsAtOnce> starts = {};
#pragma unroll
        for (int k = 0; k < kLoadsAtOnce; ++k) {
          const Place place = place_of(std::min(first + k * kBlockThreads, count - 1));
          if (place.offset >= 0) packs[k] = Pack<Word, Size>::load(array + place.offset);
          starts[k] = place.word;
        }
#pragma unroll
        for (int k = 0; k < kLoadsAtOnce; ++k) {
          if (first + k * kBlockThreads >= count) break;
#pragma unroll
          for (int i = 0; i < Size; ++i) words[starts[k] + i * word_stride] = packs[k].elements[i];
        }
      }
    } else {
      for (int item = thread_in_block(); item < count; item += kBlockThreads) {
        const Place place = place_of(item);
        if (place.offset < 0) continue;
        Pack<Word, Size> pack;
#pragma unroll
        for (int i = 0; i < Size; ++i) pack.elements[i] = words[place.word + i * word_stride];
        pack.store(array + place.offset);
      }
    }
  }

  template <int Size, class Array>
  __device__ void move_rows(const Corner& corner, Array* rows) const {
    move<Size>(rows, entries() * static_cast<int>(row_packs_.value()), 1, [&](std::int64_t entry) {
      const int channel = static_cast<int>(row_packs_.peel(entry)) * Size;
      const std::int64_t row = shared<Shared>()->rows[entry];
      const bool exists = row >= 0 && corner.channel + channel < channels_;
      return Place{exists ? row * channels_ + corner.channel + channel : -1,
                   static_cast<int>(entry) * pitch_ + channel};
    });
  }

  template <int Size, class Array>
  __device__ void move_groups(const Corner& corner, Array* groups) const {
    const int count =
        tile_centres_ * static_cast<int>(tile_channels_.value() * slot_packs_.value());
    move<Size>(groups, count, pitch_, [&](std::int64_t centre) {
      const std::int64_t slot = slot_packs_.peel(centre) * Size;
      const std::int64_t channel = tile_channels_.peel(centre);
      const Corner at = {corner.centre + centre, corner.channel + channel, corner.slot + slot};
      const bool exists = at.centre < centres_ && at.channel < channels_ && at.slot < slots_;
      return Place{exists ? (at.centre * all_channels_ + at.channel) * slots_ + at.slot : -1,
                   static_cast<int>((centre * tile_slots_.value() + slot) * pitch_ + channel)};
    });
  }

  std::int64_t centres_;
  std::int64_t channels_;
  std::int64_t all_channels_;
  std::int64_t slots_;
  bool wide_rows_;
  bool wide_groups_;
  Divisor tile_channels_;
  int pitch_;
  Divisor tile_slots_;
  int tile_centres_;
  Divisor row_packs_;
  Divisor slot_packs_;
  Divisor channel_tiles_;
  Divisor slot_tiles_;
};

}  // namespace pointkit::cuda
