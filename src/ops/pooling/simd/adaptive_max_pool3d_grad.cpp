#include "core/dispatch.h"
#include "ops/pooling/simd/adaptive_max_pool3d.h"
#include "ops/pooling/simd/pool_rows.h"
#include "runtime/simd/vector.h"

namespace pointkit::cpu::simd {
namespace {

// Whether indices lie in their windows. It divides by multiplying with a reciprocal, which
// vectorizes; the half keeps a whole quotient from rounding down.
template <class Whole>
class WindowTest {
 public:
  WindowTest(const PoolShape& shape, const PoolRows& cursor, double per_plane, double per_line)
      : line_(static_cast<Whole>(shape.width.input)),
        plane_(static_cast<Whole>(shape.height.input) * line_),
        per_plane_(per_plane),
        per_line_(per_line),
        begin_(cursor.depths().begin * plane_),
        end_(cursor.depths().end * plane_),
        heights_(cursor.heights()) {}

  POINTKIT_INLINE bool operator()(std::int64_t index, const Range& widths) const {
    const bool in_depth = (index >= begin_) & (index < end_);
    const auto in_volume = static_cast<Whole>(in_depth ? index : 0);
    const Whole in_plane = in_volume - quotient(in_volume, per_plane_) * plane_;
    const Whole h = quotient(in_plane, per_line_);
    const Whole w = in_plane - h * line_;
    return in_depth & (h >= heights_.begin) & (h < heights_.end) & (w >= widths.begin) &
           (w < widths.end);
  }

 private:
  static Whole quotient(Whole value, double reciprocal) {
    return static_cast<Whole>((static_cast<double>(value) + 0.5) * reciprocal);
  }

  Whole line_;
  Whole plane_;
  double per_plane_;
  double per_line_;
  std::int64_t begin_;
  std::int64_t end_;
  Range heights_;
};

template <class Whole, class Index>
std::int64_t find_outside(const PoolShape& shape, const Index* indices, Range rows,
                          std::int64_t* kept) {
  const double per_line = 1.0 / static_cast<double>(shape.width.input);
  const double per_plane = 1.0 / static_cast<double>(shape.height.input * shape.width.input);
  const std::int64_t width = shape.width.output;
  const Range* windows = shape.width.windows;
  PoolRows cursor(shape, rows.begin);
  for (std::int64_t row = rows.begin; row < rows.end; ++row, cursor.advance()) {
    const WindowTest<Whole> inside(shape, cursor, per_plane, per_line);
    const Index* index = indices + row * width;
    if (kept != nullptr) {
      for (std::int64_t i = 0; i < width; ++i) {
        kept[row * width + i] = inside(index[i], windows[i]) ? index[i] : -1;
      }
      continue;
    }
    const auto is_bad = [&](std::int64_t i) {
      return (index[i] != -1) & !inside(index[i], windows[i]);
    };
    int bad = 0;
    for (std::int64_t i = 0; i < width; ++i) bad |= is_bad(i);
    for (std::int64_t i = 0; bad != 0; ++i) {
      if (is_bad(i)) return row * width + i;
    }
  }
  return -1;
}

}  // namespace

template <>
std::int64_t find_outside_window<kIsa>(const PoolShape& shape, Source indices, Range rows,
                                       std::int64_t* kept) {
  const bool narrow = shape.depth.input * shape.height.input * shape.width.input <= INT32_MAX;
  return visit_index(indices.dtype, [&]<class Index> {
    return narrow ? find_outside<std::int32_t>(shape, indices.as<Index>(), rows, kept)
                  : find_outside<std::int64_t>(shape, indices.as<Index>(), rows, kept);
  });
}

}  // namespace pointkit::cpu::simd
