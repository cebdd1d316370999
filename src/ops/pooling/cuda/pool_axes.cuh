#pragma once

#include <cstdint>
#include <numeric>

#include "ops/pooling/window.h"
#include "pointkit/view.h"
#include "runtime/cuda/divisor.cuh"

namespace pointkit::cuda {

struct PoolAxis {
  Divisor input;
  Divisor output;

  [[nodiscard]] __device__ Range window(std::int64_t position) const {
    return pool_window(position, input.value(), output);
  }
  [[nodiscard]] __device__ Range windows_over(std::int64_t position) const {
    return pool_window(position, output.value(), input);
  }

  [[nodiscard]] std::int64_t longest_window() const {
    const std::int64_t in = input.value();
    const std::int64_t out = output.value();
    return ceil_div(in + out - std::gcd(in, out), out);
  }
};

/// Last axes that are pooled whole are merged into one, which makes the lines of a window longer.
struct PoolAxes {
  PoolAxis depth;
  PoolAxis height;
  PoolAxis width;

  PoolAxes(const ConstView& x, const ConstView& pooled)
      : depth{Divisor(x.extent(-3)), Divisor(pooled.extent(-3))},
        height{Divisor(x.extent(-2)), Divisor(pooled.extent(-2))},
        width{Divisor(x.extent(-1)), Divisor(pooled.extent(-1))} {
    for (int merged = 0; merged < 2 && width.output.value() == 1 && height.output.value() == 1;
         ++merged) {
      width.input = Divisor(width.input.value() * height.input.value());
      height = depth;
      depth = {Divisor(1), Divisor(1)};
    }
  }

  [[nodiscard]] constexpr std::int64_t volume_size() const {
    return depth.input.value() * height.input.value() * width.input.value();
  }
};

}  // namespace pointkit::cuda
