#pragma once

#include <cstdint>

#include "ops/pooling/simd/adaptive_max_pool3d.h"

namespace pointkit::cpu::simd::inline POINTKIT_TARGET {

/// Steps through the output rows of a pooling without dividing.
class PoolRows {
 public:
  PoolRows(const PoolShape& shape, std::int64_t row)
      : shape_(shape),
        volume_size_(shape.depth.input * shape.height.input * shape.width.input),
        volume_start_(row / shape.height.output / shape.depth.output * volume_size_),
        depth_(row / shape.height.output % shape.depth.output),
        height_(row % shape.height.output) {}

  /// Where the row's volume starts in x.
  [[nodiscard]] std::int64_t volume_start() const { return volume_start_; }
  [[nodiscard]] Range depths() const { return shape_.depth.windows[depth_]; }
  [[nodiscard]] Range heights() const { return shape_.height.windows[height_]; }

  void advance() {
    if (++height_ < shape_.height.output) return;
    height_ = 0;
    if (++depth_ < shape_.depth.output) return;
    depth_ = 0;
    volume_start_ += volume_size_;
  }

 private:
  const PoolShape& shape_;
  std::int64_t volume_size_;
  std::int64_t volume_start_;
  std::int64_t depth_;
  std::int64_t height_;
};

}  // namespace pointkit::cpu::simd::inline POINTKIT_TARGET
