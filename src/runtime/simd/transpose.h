#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "core/range.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// A tile is as many rows as a vector has lanes, by 16 bytes of columns.
template <class T>
constexpr int kTileColumns = 16 / static_cast<int>(sizeof(T));

/// How far past its result transpose() may write.
constexpr std::int64_t kTransposeSlackBytes = 64;

/// The columns of the tile that starts at `column` of `row(0)`, `row(1)`, ...
template <class T, int Bytes = kVectorBytes, class Row>
POINTKIT_INLINE auto load_tile(const Row& row, std::int64_t column) {
  constexpr int kColumns = kTileColumns<T>;
  std::array<Vector<std::uint8_t, Bytes>, kColumns> tile;
#pragma GCC unroll 8
  for (int i = 0; i < kColumns; ++i) {
    tile[i] = load_pieces<Bytes>([&](int piece) { return row(piece * kColumns + i) + column; });
  }
#pragma GCC unroll 3
  for (int round = 1; round < kColumns; round *= 2) {
    auto previous = tile;
#pragma GCC unroll 4
    for (int i = 0; i < kColumns / 2; ++i) {
      interleave_pieces<sizeof(T)>(previous[i], previous[i + kColumns / 2]);
      tile[2 * i] = previous[i];
      tile[2 * i + 1] = previous[i + kColumns / 2];
    }
  }
  return tile;
}

/// out[c * row_count + r] = row(r)[c]. It reads nothing but those elements. With `Streams`,
/// `out` is aligned, and the rows fill whole vectors.
template <class T, int Bytes = kVectorBytes, bool Streams = false, class Row>
POINTKIT_INLINE void transpose(const Row& row, std::int64_t row_count, std::int64_t column_count,
                               T* out) {
  constexpr int kRows = kLanes<T, Bytes>;
  constexpr int kColumns = kTileColumns<T>;
  if constexpr (Bytes > 16) {
    if (!Streams && row_count <= kRows / 2)
      return transpose<T, Bytes / 2>(row, row_count, column_count, out);
  } else if (row_count == 1) {
    std::memcpy(out, row(0), column_count * sizeof(T));
    return;
  }
  if (column_count < kColumns) {
    for (std::int64_t c = 0; c < column_count; ++c) {
      for (std::int64_t r = 0; r < row_count; ++r) out[c * row_count + r] = row(r)[c];
    }
    return;
  }
  // The last tile of each axis overlaps the one before. With fewer rows than lanes, the spare lanes
  // land where the next column is about to be written.
  const std::int64_t last_row = larger(row_count - kRows, 0);
  const std::int64_t last_column = column_count - kColumns;
  for (std::int64_t next_row = 0; next_row < row_count; next_row += kRows) {
    const std::int64_t r = smaller(next_row, last_row);
    std::array<const T*, kRows> rows;
    for (int lane = 0; lane < kRows; ++lane) rows[lane] = row(lane < row_count ? r + lane : r);
    for (std::int64_t next_column = 0; next_column < column_count; next_column += kColumns) {
      const std::int64_t c = smaller(next_column, last_column);
      const auto tile = load_tile<T, Bytes>([&](int lane) { return rows[lane]; }, c);
#pragma GCC unroll 8
      for (int i = 0; i < kColumns; ++i) {
        auto* to = reinterpret_cast<std::uint8_t*>(out + (c + i) * row_count + r);
        Streams ? stream(to, tile[i]) : tile[i].store_unaligned(to);
      }
    }
  }
}

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
