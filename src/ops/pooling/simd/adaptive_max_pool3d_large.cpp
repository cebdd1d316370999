#include <bit>

#include "core/dispatch.h"
#include "ops/pooling/simd/adaptive_max_pool3d.h"
#include "ops/pooling/simd/pool_rows.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/intrinsics.h"

namespace pointkit::cpu::simd {
namespace {

// Only the piece that holds the maximum is read twice, to find its place.
constexpr std::int64_t kPieceSize = 1024;

template <class T>
class WindowMaximum {
  using Real = Widened<T>;
  static constexpr int kStep = kLanes<Real>;

 public:
  WindowMaximum(const T* volume, std::int64_t first) : volume_(volume), holder_{first, first + 1} {}

  /// Runs come in ascending order.
  void add(Range run) {
    if (run.size() < kStep) {
      for (std::int64_t i = run.begin; i < run.end; ++i) offer(at(i), {i, i + 1});
      return;
    }
    for (std::int64_t begin = run.begin; begin < run.end; begin += kPieceSize) {
      const std::int64_t end = smaller(begin + kPieceSize, run.end);
      add_piece({smaller(begin, end - kStep), end});
    }
  }

  [[nodiscard]] std::int64_t index() const {
    if (best_ != best_) {
      std::int64_t i = holder_.end - 1;
      while (i > holder_.begin && at(i) == at(i)) --i;
      return i;
    }
    std::int64_t i = holder_.begin;
    for (; i + kStep <= holder_.end; i += kStep) {
      const auto equal = (load_as<Real>(volume_ + i) == Vector<Real>(best_)).mask();
      if (equal != 0) return i + std::countr_zero(equal);
    }
    while (i + 1 < holder_.end && at(i) != best_) ++i;
    return i;
  }

 private:
  [[nodiscard]] Real at(std::int64_t i) const { return convert<Real>(volume_[i]); }

  void offer(Real value, Range holder) {
    if (value > best_ || value != value) {
      best_ = value;
      holder_ = holder;
    }
  }

  void add_piece(Range piece) {
    auto top = load_as<Real>(volume_ + piece.end - kStep);
    auto nan = xsimd::isnan(top);
    const auto take = [&](std::int64_t i) {
      const auto values = load_as<Real>(volume_ + i);
      nan = nan | xsimd::isnan(values);
      return values;
    };
    std::int64_t i = piece.begin;
    for (; i + 4 * kStep <= piece.end; i += 4 * kStep) {
      prefetch_stream(volume_ + i, 4 * kStep * sizeof(T));
      top = xsimd::max(top, xsimd::max(xsimd::max(take(i), take(i + kStep)),
                                       xsimd::max(take(i + 2 * kStep), take(i + 3 * kStep))));
    }
    for (; i + kStep < piece.end; i += kStep) top = xsimd::max(top, take(i));
    offer(xsimd::any(nan) ? kNaN<Real> : greatest_lane(top), piece);
  }

  const T* volume_;
  Real best_ = -kInfinity<Real>;
  Range holder_;
};

template <class T>
std::int64_t find_maximum(const T* volume, const PoolShape& shape, Range depths, Range heights,
                          Range widths) {
  const std::int64_t line = shape.width.input;
  const std::int64_t plane = shape.height.input * line;
  const std::int64_t first = depths.begin * plane + heights.begin * line + widths.begin;
  // A window that spans whole lines, or whole planes, has fewer and longer runs.
  std::int64_t run = widths.size();
  std::int64_t lines = heights.size();
  std::int64_t planes = depths.size();
  if (run == line) {
    run *= lines;
    lines = 1;
    if (run == plane) {
      run *= planes;
      planes = 1;
    }
  }
  WindowMaximum<T> maximum(volume, first);
  for (std::int64_t d = 0; d < planes; ++d) {
    for (std::int64_t h = 0; h < lines; ++h) {
      const std::int64_t begin = first + d * plane + h * line;
      maximum.add({begin, begin + run});
    }
  }
  return maximum.index();
}

}  // namespace

template <>
void pool_large_windows<kIsa>(const Pooling& pooling, Range rows, Range columns) {
  visit_float(pooling.x.dtype, [&]<class T> {
    const PoolShape& shape = pooling.shape;
    PoolRows cursor(shape, rows.begin);
    for (std::int64_t row = rows.begin; row < rows.end; ++row, cursor.advance()) {
      const T* volume = pooling.x.as<T>() + cursor.volume_start();
      for (std::int64_t column = columns.begin; column < columns.end; ++column) {
        const std::int64_t index = find_maximum(volume, shape, cursor.depths(), cursor.heights(),
                                                shape.width.windows[column]);
        const std::int64_t position = row * shape.width.output + column;
        pooling.values.as<T>()[position] = volume[index];
        visit_index(pooling.indices.dtype, [&]<class Index> {
          pooling.indices.as<Index>()[position] = static_cast<Index>(index);
        });
      }
    }
  });
}

}  // namespace pointkit::cpu::simd
