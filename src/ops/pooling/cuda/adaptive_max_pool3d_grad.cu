#include <array>

#include "core/dispatch.h"
#include "ops/pooling/backend.h"
#include "ops/pooling/cuda/pool_axes.cuh"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/launch.cuh"

namespace pointkit::cuda {
namespace {

// A thread owns one pack of a line of the input, and looks through the windows that overlap it.
template <class T>
struct GatherGradient {
  static constexpr int kSize = kPackSize<T>;
  using Sums = std::array<Widened<T>, kSize>;

  PoolAxes axes;
  Divisor line_packs;
  const T* grad_values;
  Integers indices;
  T* grad_x;
  bool aligned;
  Divisor interleaved;

  __device__ void operator()(std::int64_t item) const {
    const std::int64_t line_size = axes.width.input.value();
    const std::int64_t first = line_packs.peel(item) * kSize;
    const Range widths = {first, smaller(first + kSize, line_size)};
    T* out = grad_x + item * line_size + first;
    const std::int64_t height = axes.height.input.peel(item);
    const std::int64_t depth = axes.depth.input.peel(item);
    const Sums sums = gather(item, depth, height, widths);

    Pack<T> pack;
#pragma unroll
    for (int i = 0; i < kSize; ++i) pack.elements[i] = convert<T>(sums[i]);
    if (aligned) return pack.store(out);
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (i < widths.size()) out[i] = pack.elements[i];
    }
  }

  [[nodiscard]] __device__ Sums gather(std::int64_t volume, std::int64_t depth, std::int64_t height,
                                       Range widths) const {
    const std::int64_t first_index =
        (depth * axes.height.input.value() + height) * axes.width.input.value() + widths.begin;
    const Range planes = axes.depth.windows_over(depth);
    const Range lines = axes.height.windows_over(height);
    const Range columns = {axes.width.windows_over(widths.begin).begin,
                           axes.width.windows_over(widths.end - 1).end};
    const std::int64_t outputs =
        axes.depth.output.value() * axes.height.output.value() * axes.width.output.value();
    std::int64_t sample = volume;
    const std::int64_t channel = interleaved.peel(sample);
    const std::int64_t origin =
        channel - channel * outputs - volume * outputs * (interleaved.value() - 1);
    Sums sums = {};
    for (auto plane = planes.begin; plane < planes.end; ++plane) {
      for (auto line = lines.begin; line < lines.end; ++line) {
        const std::int64_t start =
            ((volume * axes.depth.output.value() + plane) * axes.height.output.value() + line) *
            axes.width.output.value();
        // Mostly there is one window or two, which unrolling would only cost registers.
#pragma unroll 1
        for (auto column = columns.begin; column < columns.end; ++column) {
          const std::int64_t index = indices[start + column];
          if (index < first_index || index >= first_index + widths.size()) continue;
          const auto place = static_cast<int>(index - first_index);
          const Range window = axes.width.window(column);
          if (!in_range(widths.begin + place - window.begin, window.size())) continue;
          const auto value =
              convert<Widened<T>>(grad_values[origin + (start + column) * interleaved.value()]);
          // An index that is not a constant would move the sums out of registers.
#pragma unroll
          for (int i = 0; i < kSize; ++i) sums[i] += i == place ? value : 0;
        }
      }
    }
    return sums;
  }
};

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void adaptive_max_pool3d_grad<Device::cuda>(const ConstView& grad_values, const ConstView& indices,
                                            bool /*all_inside*/, std::int64_t interleaved,
                                            const View& grad_x, const Context& context) {
  const Gpu gpu(grad_values.device(), context);
  if (indices.size() == 0) {
    return throw_if_failed(cudaMemsetAsync(grad_x.mutable_data(), 0,
                                           grad_x.size() * size_of(grad_x.dtype()), gpu.stream()));
  }
  const PoolAxes axes(grad_x, indices);
  const std::int64_t line_size = axes.width.input.value();
  visit_float(grad_x.dtype(), [&]<class T> {
    const Divisor line_packs(ceil_div(line_size, kPackSize<T>));
    const bool aligned = line_size % kPackSize<T> == 0 && Pack<T>::can_start_at(grad_x.data());
    for_each<Registers::many>(
        gpu, grad_x.size() / line_size * line_packs.value(),
        GatherGradient<T>{axes, line_packs, grad_values.data<T>(), Integers(indices),
                          grad_x.mutable_data<T>(), aligned, Divisor(interleaved)});
  });
}

}  // namespace pointkit::backend
