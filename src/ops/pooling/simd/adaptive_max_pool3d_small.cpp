#include <array>

#include "core/dispatch.h"
#include "ops/pooling/simd/adaptive_max_pool3d.h"
#include "ops/pooling/simd/pool_rows.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/convert.h"
#include "runtime/simd/transpose.h"
#include "runtime/simd/write_out.h"

// A tile is as many output rows as a vector has lanes. Each row first reduces depth and height, a
// vector of input columns at a time. Transposed, the tile then reduces width with one row a lane,
// so windows of any and of uneven width need neither gathers nor permutes.
namespace pointkit::cpu::simd {
namespace {

// The most input and output columns of a tile, whose buffers should fit the first-level cache.
constexpr std::int64_t kTileWidth = 128;
static_assert(kTileWidth >= kLargeWindowRun);

// Input prefetched further ahead than this would leave the cache before it is read.
constexpr std::int64_t kLargestSlab = std::int64_t{2} << 20;

template <class T>
class Tile {
  using Real = Widened<T>;
  using Position = IntegerLike<Real>;
  static constexpr int kRows = kLanes<Real>;
  static constexpr int kVectorsAtOnce = 4;  // independent chains that the registers can hold

  struct Maxima {
    alignas(kCacheLine) std::array<Real, (kTileWidth + 1) * kRows> values;
    alignas(kCacheLine) std::array<Position, (kTileWidth + 1) * kRows> positions;
  };

 public:
  Tile(const Pooling& pooling, std::int64_t first_row)
      : pooling_(pooling),
        shape_(pooling.shape),
        x_size_(shape_.volumes * shape_.depth.input * plane()),
        row_bytes_(static_cast<double>(shape_.depth.input * plane() * sizeof(T)) /
                   static_cast<double>(shape_.depth.output * shape_.height.output)),
        ahead_(pooling.x.data, bytes_of(first_row) + slab_bytes() + kStreamAheadBytes) {}

  /// Call once for each tile's rows, in order.
  void start(Range rows) {
    if (slab_bytes() <= kLargestSlab) ahead_.allow(bytes_of(rows.end) - bytes_of(rows.begin));
  }

  /// False, with nothing written, if the tile holds a NaN or whole vectors would read past x.
  bool pool(PoolRows cursor, Range rows, Range columns) {
    const Range inputs = {shape_.width.windows[columns.begin].begin,
                          shape_.width.windows[columns.end - 1].end};
    const std::int64_t stride = round_up(inputs.size(), kRows);
    for (std::int64_t lane = 0; lane < rows.size(); ++lane, cursor.advance()) {
      if (!reduce_row(cursor, inputs.begin, stride, lane * stride)) return false;
    }
    const auto lane_start = [&](std::int64_t lane) {
      return lane < rows.size() ? lane * stride : 0;
    };
    transpose_maxima(lane_start, kRows, round_up(inputs.size(), kTileColumns<Real>));
    reduce_width(inputs.begin, columns);
    transpose_maxima([](std::int64_t column) { return column * kRows; }, columns.size(), kRows);

    const std::int64_t width = shape_.width.output;
    if (columns.size() == width) {
      write(0, rows.size() * width, rows.begin * width);
    } else {
      for (std::int64_t lane = 0; lane < rows.size(); ++lane) {
        write(lane * columns.size(), columns.size(), (rows.begin + lane) * width + columns.begin);
      }
    }
    return true;
  }

 private:
  [[nodiscard]] std::int64_t plane() const { return shape_.height.input * shape_.width.input; }

  // The input that this many output rows use up, on average.
  [[nodiscard]] std::int64_t bytes_of(std::int64_t rows) const {
    return static_cast<std::int64_t>(row_bytes_ * static_cast<double>(rows));
  }

  // The planes of one window, which are read side by side.
  [[nodiscard]] std::int64_t slab_bytes() const {
    return (shape_.depth.input / shape_.depth.output + 1) * plane() * sizeof(T);
  }

  static auto as_position_mask(typename Vector<Real>::batch_bool_type mask) {
    return xsimd::batch_bool_cast<Position>(mask);
  }

  // The input lines of one output row, as positions in their volume.
  struct Lines {
    std::int64_t first;
    std::int64_t line;    // from one line to the next
    std::int64_t plane;   // from one plane to the next
    std::int64_t height;  // from a plane's first line to past its last
    std::int64_t end;     // past the last line
  };

  // Returns whether the row could be read and has no NaN.
  POINTKIT_INLINE bool reduce_row(const PoolRows& cursor, std::int64_t column, std::int64_t count,
                                  std::int64_t out) {
    const std::int64_t line = shape_.width.input;
    const std::int64_t plane = this->plane();
    const Range depths = cursor.depths();
    const Range heights = cursor.heights();
    const Lines lines = {depths.begin * plane + heights.begin * line, line, plane,
                         heights.size() * line, (depths.end - 1) * plane + heights.end * line};
    const std::int64_t start = cursor.volume_start() + column;
    if (start + lines.end - line + count > x_size_) return false;

    const T* x = pooling_.x.template as<T>() + start;
    typename Vector<Real>::batch_bool_type nan(false);
    std::int64_t i = 0;
    for (; i + kVectorsAtOnce * kRows <= count; i += kVectorsAtOnce * kRows) {
      nan = nan | reduce_columns<kVectorsAtOnce>(lines, x + i, out + i);
    }
    if (count - i == 3 * kRows) nan = nan | reduce_columns<3>(lines, x + i, out + i);
    if (count - i == 2 * kRows) nan = nan | reduce_columns<2>(lines, x + i, out + i);
    if (count - i == kRows) nan = nan | reduce_columns<1>(lines, x + i, out + i);
    return xsimd::none(nan);
  }

  // Leaves each column's maximum and the start of the first line that has it. Returns where it saw
  // a NaN.
  template <int Vectors>
  POINTKIT_INLINE auto reduce_columns(const Lines& lines, const T* x, std::int64_t out) {
    std::array<Vector<Real>, Vectors> best;
    std::array<Vector<Position>, Vectors> where;
    typename Vector<Real>::batch_bool_type nan(false);
    const auto read = [&](std::int64_t start) __attribute__((always_inline)) {
      ahead_.step(Vectors * kRows * sizeof(T) / 2);
      std::array<Vector<Real>, Vectors> values;
      for (int v = 0; v < Vectors; ++v) values[v] = load_as<Real>(x + start + v * kRows);
      for (int v = 0; v < Vectors; v += 2) {
        nan = nan | either_is_nan(values[v], values[smaller(v + 1, Vectors - 1)]);
      }
      return values;
    };
    best = read(lines.first);
    for (auto& position : where) position = static_cast<Position>(lines.first);
    std::int64_t plane_end = lines.first + lines.height;
    for (std::int64_t start = lines.first + lines.line; start < lines.end; start += lines.line) {
      if (start == plane_end) {
        plane_end += lines.plane;
        start = plane_end - lines.height;
      }
      const auto values = read(start);
      const Vector<Position> here(static_cast<Position>(start));
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        const auto greater = values[v] > best[v];
        best[v] = xsimd::select(greater, values[v], best[v]);
        where[v] = xsimd::select(as_position_mask(greater), here, where[v]);
      }
    }
    for (int v = 0; v < Vectors; ++v) {
      best[v].store_aligned(&reduced_.values[out + v * kRows]);
      where[v].store_aligned(&reduced_.positions[out + v * kRows]);
    }
    return nan;
  }

  template <class RowStart>
  void transpose_maxima(const RowStart& start, std::int64_t row_count, std::int64_t column_count) {
    transpose([&](std::int64_t row) { return &reduced_.values[start(row)]; }, row_count,
              column_count, transposed_.values.data());
    transpose([&](std::int64_t row) { return &reduced_.positions[start(row)]; }, row_count,
              column_count, transposed_.positions.data());
  }

  void reduce_width(std::int64_t first_input, Range columns) {
    const auto value_at = [&](std::int64_t w) {
      return load(&transposed_.values[(w - first_input) * kRows]);
    };
    const auto position_at = [&](std::int64_t w) {
      return load(&transposed_.positions[(w - first_input) * kRows]) + static_cast<Position>(w);
    };
    const std::int64_t prefetch_bytes = ceil_div(ahead_.allowed(), columns.size());
    for (std::int64_t column = 0; column < columns.size(); ++column) {
      ahead_.step(prefetch_bytes);
      const Range window = shape_.width.windows[columns.begin + column];
      auto best = value_at(window.begin);
      auto where = position_at(window.begin);
      for (std::int64_t w = window.begin + 1; w < window.end; ++w) {
        const auto values = value_at(w);
        const auto here = position_at(w);
        // A later column can hold an equal value in an earlier line.
        const auto wins =
            as_position_mask(values > best) | (as_position_mask(values == best) & (here < where));
        best = xsimd::select(xsimd::batch_bool_cast<Real>(wins), values, best);
        where = xsimd::select(wins, here, where);
      }
      best.store_aligned(&reduced_.values[column * kRows]);
      where.store_aligned(&reduced_.positions[column * kRows]);
    }
  }

  void write(std::int64_t from, std::int64_t count, std::int64_t to) {
    const Real* values = &transposed_.values[from];
    T* values_out = pooling_.values.template as<T>() + to;
    if constexpr (kIsHalf<T>) {
      convert_elements<kIsa>(source(values), count, target(values_out));
    } else {
      write_out(values_out, values, count * sizeof(T), pooling_.streaming);
    }
    visit_index(pooling_.indices.dtype, [&]<class Index> {
      alignas(kCacheLine) std::array<Index, kTileWidth * kRows> indices;
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) {
        indices[i] = static_cast<Index>(transposed_.positions[from + i]);
      }
      write_out(pooling_.indices.template as<Index>() + to, indices.data(), count * sizeof(Index),
                pooling_.streaming);
    });
  }

  // Copies, which the compiler knows that no store to the buffers can change.
  const Pooling pooling_;
  const PoolShape shape_;
  std::int64_t x_size_;
  double row_bytes_;
  PacedPrefetch ahead_;
  Maxima reduced_;
  Maxima transposed_;
};

// The output columns from `first` on that fit in one tile.
Range tile_columns(const PoolAxis& width, std::int64_t first) {
  std::int64_t end = smaller(first + kTileWidth, width.output);
  while (width.windows[end - 1].end - width.windows[first].begin > kTileWidth) --end;
  return {first, end};
}

}  // namespace

template <>
void pool_small_windows<kIsa>(const Pooling& pooling, Range rows) {
  visit_float(pooling.x.dtype, [&]<class T> {
    constexpr int kRows = kLanes<Widened<T>>;
    const PoolAxis& width = pooling.shape.width;
    Tile<T> tile(pooling, rows.begin);
    PoolRows cursor(pooling.shape, rows.begin);
    for (std::int64_t row = rows.begin; row < rows.end; row += kRows) {
      const Range tile_rows = {row, smaller(row + kRows, rows.end)};
      tile.start(tile_rows);
      for (Range columns = {0, 0}; columns.end < width.output;) {
        columns = tile_columns(width, columns.end);
        if (!tile.pool(cursor, tile_rows, columns)) {
          pool_large_windows<kIsa>(pooling, tile_rows, columns);
        }
      }
      for (int step = 0; step < kRows; ++step) cursor.advance();
    }
  });
  finish_streaming();
}

}  // namespace pointkit::cpu::simd
