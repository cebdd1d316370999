#pragma once

#include <cstdint>

#include "runtime/cuda/clouds.cuh"
#include "runtime/cuda/launch.cuh"
#include "runtime/cuda/primitives.cuh"

// A stable sort brings each row's entries together, and they are added in a fixed order: no
// atomics. Long rows are added in pieces, so no thread adds more than 64 numbers for each factor
// of 32.
namespace pointkit::cuda {

/// Entries in the order of the rows that they go to, and within a row in their own.
class SortedEntries {
 public:
  SortedEntries(const Gpu& gpu, const Lookup& lookup, std::int64_t entry_count);

  struct Arrays {
    std::int64_t entry_count;
    std::int64_t row_count;
    const std::uint32_t* rows;  ///< at each position; `row_count` for an entry that goes nowhere
    const std::uint32_t* entries;
    const std::uint32_t* starts;

    [[nodiscard]] __device__ std::int64_t row_at(std::int64_t position) const {
      return rows[position];
    }
    [[nodiscard]] __device__ Range positions_of(std::int64_t row) const {
      return {starts[row], starts[row + 1]};
    }
    [[nodiscard]] __device__ std::int64_t first_entry(std::int64_t row) const {
      return entries[starts[row]];
    }
  };
  [[nodiscard]] const Arrays& arrays() const { return arrays_; }

 private:
  SortablePairs<std::uint32_t> pairs_;
  Buffer<std::uint32_t> starts_;
  Arrays arrays_;
};

namespace detail {

constexpr int kPieceShift = 5;
constexpr int kPieceSize = 1 << kPieceShift;

/// Level 0 is the sorted terms. An item of each further level is the sum of kPieceSize below it,
/// and exists only if all those go to one row.
template <class Sum, class Term>
struct Pyramid {
  SortedEntries::Arrays sorted;
  Term term;
  Divisor width;
  Sum* pieces;

  /// Where a level above 0 starts among the pieces.
  [[nodiscard]] constexpr std::int64_t first_piece(int level) const {
    std::int64_t first = 0;
    for (int below = 1; below < level; ++below)
      first += sorted.entry_count >> (below * kPieceShift);
    return first;
  }

  [[nodiscard]] __device__ Sum add(Sum sum, int level, Range items, std::int64_t row,
                                   std::int64_t column) const {
    if (level == 0) {
#pragma unroll 4
      for (auto i = items.begin; i < items.end; ++i) sum += term(sorted.entries[i], row, column);
    } else {
      const Sum* first = pieces + first_piece(level) * width.value() + column;
#pragma unroll 4
      for (auto i = items.begin; i < items.end; ++i) sum += first[i * width.value()];
    }
    return sum;
  }

  __device__ void build(int level, std::int64_t piece, std::int64_t column) const {
    const int shift = level * kPieceShift;
    const std::int64_t row = sorted.row_at(piece << shift);
    if (row == sorted.row_count || row != sorted.row_at(((piece + 1) << shift) - 1)) return;
    pieces[(first_piece(level) + piece) * width.value() + column] =
        add(Sum{}, level - 1, {piece * kPieceSize, (piece + 1) * kPieceSize}, row, column);
  }

  /// Adds the ragged ends of a row at each level, and leaves the whole pieces to the next.
  [[nodiscard]] __device__ Sum total(std::int64_t row, std::int64_t column) const {
    Sum sum = {};
    Range items = sorted.positions_of(row);
    for (int level = 0;; ++level) {
      const Range whole = {ceil_div(items.begin, kPieceSize), items.end / kPieceSize};
      if (whole.size() <= 0) return add(sum, level, items, row, column);
      sum = add(sum, level, {items.begin, whole.begin * kPieceSize}, row, column);
      sum = add(sum, level, {whole.end * kPieceSize, items.end}, row, column);
      items = whole;
    }
  }
};

}  // namespace detail

/// Calls `finish(row, column, sum)` with the sum of `term(entry, row, column)` over each row's
/// entries.
template <class Sum, class Term, class Finish>
void scatter_add(const Gpu& gpu, const SortedEntries::Arrays& sorted, std::int64_t width,
                 const Term& term, const Finish& finish) {
  const Buffer<Sum> pieces(gpu, sorted.entry_count / (detail::kPieceSize - 1) * width);
  const detail::Pyramid<Sum, Term> pyramid = {sorted, term, Divisor(width), pieces.data()};
  std::int64_t count = sorted.entry_count / detail::kPieceSize;
  for (int level = 1; count > 0; ++level, count /= detail::kPieceSize) {
    for_each(gpu, count * width, [=] __device__(std::int64_t piece) {
      const std::int64_t column = pyramid.width.peel(piece);
      pyramid.build(level, piece, column);
    });
  }
  for_each(gpu, sorted.row_count * width, [=] __device__(std::int64_t row) {
    const std::int64_t column = pyramid.width.peel(row);
    finish(row, column, pyramid.total(row, column));
  });
}

/// The usual case: entry i is row i of `values`, and the sums, or the means, are rounded into the
/// rows of `out`.
void add_rows(const Gpu& gpu, const SortedEntries::Arrays& sorted, const void* values,
              DType sum_dtype, const View& out, bool averages = false);

}  // namespace pointkit::cuda
