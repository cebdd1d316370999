#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "ops/conv/cpu/packed_weights.h"
#include "runtime/cpu/parallel.h"
#include "runtime/simd/convert.h"

namespace pointkit::cpu {

/// The most rows of the result that one task owns. Their sums stay in the second-level cache, and
/// each position's weights serve enough pairs to pay for loading them.
constexpr int kConvTileShift = 8;
constexpr std::int64_t kConvTileRows = std::int64_t{1} << kConvTileShift;

/// out[row] = bias + the sum over positions and their pairs of x[from] * weights[position].
///
/// `pairs_of(rows, position, buffer)` gives the pairs that go to a tile's rows. Each row has one
/// owner, which adds position after position, so threads change no bit.
template <class PairsOf>
void convolve_tiles(Source x, const PackedWeights& weights, std::int64_t positions,
                    const void* bias, const View& out, const Context& context,
                    const PairsOf& pairs_of) {
  const auto multiply = for_active_isa([]<Isa isa> { return &simd::multiply_pairs<isa>; });
  const auto round = for_active_isa([]<Isa isa> { return &simd::convert_elements<isa>; });
  const simd::Panels& panels = weights.panels;
  const std::int64_t tiles = ceil_div(out.extent(0), kConvTileRows);
  const std::int64_t row_bytes = panels.padded * size_of(weights.dtype);
  const int threads = thread_count(context);
  const int workers = worker_count(tiles, 1, threads);
  const Scratch<std::byte> memory(context, smaller(kConvTileRows, out.extent(0)) * row_bytes,
                                  workers);
  const Scratch<simd::RowPair> buffers(context, kConvTileRows, workers);
  parallel_for(tiles, 1, threads, [&](Range range, int worker) {
    const Target sums = {memory.data(worker), weights.dtype};
    for (auto tile = range.begin; tile < range.end; ++tile) {
      const Range rows = {tile * kConvTileRows, smaller((tile + 1) * kConvTileRows, out.extent(0))};
      std::memset(sums.data, 0, rows.size() * row_bytes);
      for (std::int64_t row = 0; bias != nullptr && row < rows.size(); ++row)
        std::memcpy((sums + row * panels.padded).data, bias, panels.columns * size_of(sums.dtype));
      for (std::int64_t position = 0; position < positions; ++position) {
        const std::span<const simd::RowPair> pairs = pairs_of(rows, position, buffers.data(worker));
        multiply(x, weights[position], panels, pairs.data(), std::ssize(pairs), sums);
      }
      const std::int64_t at_once = panels.padded == panels.columns ? rows.size() : 1;
      for (std::int64_t row = 0; row < rows.size(); row += at_once) {
        round(Source{sums.data, sums.dtype} + row * panels.padded, at_once * panels.columns,
              target(out) + (rows.begin + row) * panels.columns);
      }
    }
  });
}

/// The pairs of a kernel position in some rows of the map: from an input, to a row counted from the
/// first of those.
class ListPairs {
 public:
  explicit ListPairs(const Convolution& conv)
      : conv_(conv), list_(for_active_isa([]<Isa isa> { return &simd::list_pairs<isa>; })) {}

  std::span<const simd::RowPair> operator()(Range rows, std::int64_t position,
                                            simd::RowPair* buffer) const {
    const auto count =
        list_(source(conv_.idx), conv_.positions(), position, rows, conv_.inputs(), buffer);
    return {buffer, static_cast<std::size_t>(count)};
  }

 private:
  const Convolution& conv_;
  decltype(&simd::list_pairs<Isa::baseline>) list_;
};

/// Calls `body(rows)` for each tile of some rows.
template <class Body>
void for_each_tile(Range rows, const Body& body) {
  for (auto first = rows.begin; first < rows.end; first += kConvTileRows)
    body(Range{first, smaller(first + kConvTileRows, rows.end)});
}

}  // namespace pointkit::cpu
