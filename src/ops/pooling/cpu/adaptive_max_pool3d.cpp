#include <cstring>
#include <vector>

#include "checks/cpu/index_check.h"
#include "core/dispatch.h"
#include "engines/scatter/cpu/scatter_add.h"
#include "ops/pooling/backend.h"
#include "ops/pooling/cpu/window_check.h"
#include "ops/pooling/simd/adaptive_max_pool3d.h"
#include "ops/pooling/window.h"
#include "runtime/cpu/streaming.h"

namespace pointkit::cpu {
namespace {

// Tasks start at multiples of this many rows, so that they fill the lanes of the widest vector.
constexpr std::int64_t kRowStep = 16;

class Windows {
 public:
  Windows(const ConstView& x, const ConstView& pooled, const Context& context)
      : table_(context, pooled.extent(-3) + pooled.extent(-2) + pooled.extent(-1)),
        volume_size_(x.extent(-3) * x.extent(-2) * x.extent(-1)) {
    Range* next = table_.data();
    const auto tabulate = [&](int axis) {
      const simd::PoolAxis result = {x.extent(axis), pooled.extent(axis), next};
      for (std::int64_t i = 0; i < result.output; ++i) {
        *next++ = pool_window(i, result.input, result.output);
      }
      return result;
    };
    shape_ = {x.size() / volume_size_, tabulate(-3), tabulate(-2), tabulate(-1)};
  }

  [[nodiscard]] const simd::PoolShape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t volume_size() const { return volume_size_; }
  [[nodiscard]] std::int64_t row_count() const {
    return shape_.volumes * shape_.depth.output * shape_.height.output;
  }

  /// How many elements of a window, at most, lie next to each other in memory.
  [[nodiscard]] std::int64_t longest_run() const {
    std::int64_t run = 1;
    for (const simd::PoolAxis& axis : {shape_.width, shape_.height, shape_.depth}) {
      if (axis.output > 1) return run * (ceil_div(axis.input, axis.output) + 1);
      run *= axis.input;
    }
    return run;
  }

 private:
  Scratch<Range> table_;
  std::int64_t volume_size_;
  simd::PoolShape shape_ = {};
};

std::optional<std::int64_t> test_windows(const Windows& windows, const ConstView& indices,
                                         std::int64_t* kept, const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::find_outside_window<isa>; });
  const std::int64_t grain = grain_for(indices.extent(-1) * size_of(DType::int64));
  return find_first(windows.row_count(), grain, thread_count(context), [&](Range rows) {
    return kernel(windows.shape(), source(indices), rows, kept);
  });
}

}  // namespace

std::optional<std::int64_t> find_outside_window(const ConstView& indices, const ConstView& x,
                                                const Context& context) {
  return test_windows(Windows(x, indices, context), indices, nullptr, context);
}

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void adaptive_max_pool3d<Device::cpu>(const ConstView& x, const View& values, const View& indices,
                                      const Context& context) {
  const auto pool_large = for_active_isa([]<Isa isa> { return &simd::pool_large_windows<isa>; });
  const auto pool_small = for_active_isa([]<Isa isa> { return &simd::pool_small_windows<isa>; });
  const Windows windows(x, values, context);
  const simd::Pooling pooling = {windows.shape(), source(x), target(values), target(indices),
                                 should_stream(indices)};
  const bool large =
      windows.longest_run() >= simd::kLargeWindowRun || windows.volume_size() > INT32_MAX;
  const std::int64_t bytes = x.size() * size_of(x.dtype()) + indices.size() * 16;
  const std::int64_t grain = round_up(grain_for(bytes / windows.row_count()), large ? 1 : kRowStep);
  parallel_for(windows.row_count(), grain, thread_count(context), [&](Range rows, int /*worker*/) {
    large ? pool_large(pooling, rows, {0, values.extent(-1)}) : pool_small(pooling, rows);
  });
}

template <>
void adaptive_max_pool3d_channels_last<Device::cpu>(const ConstView& x, const View& values,
                                                    const View& indices, const Context& context) {
  const auto pool = for_active_isa([]<Isa isa> { return &simd::pool_channels_last<isa>; });
  const Windows windows(x, values, context);
  const std::int64_t channels = x.extent(-4);
  const std::int64_t outputs = values.size() / windows.shape().volumes;
  const std::int64_t groups = ceil_div(channels, simd::kPooledChannels);
  const std::int64_t runs = ceil_div(outputs, simd::kPooledOutputs);
  const std::int64_t tiles = windows.shape().volumes / channels * runs * groups;
  const std::int64_t bytes = x.size() * size_of(x.dtype()) + indices.size() * 16;
  parallel_for(tiles, grain_for(bytes / tiles), thread_count(context),
               [&](Range range, int /*worker*/) {
                 for (auto tile = range.begin; tile < range.end; ++tile) {
                   const std::int64_t volume = tile / groups / runs * channels;
                   const std::int64_t output = tile / groups % runs * simd::kPooledOutputs;
                   const std::int64_t channel = tile % groups * simd::kPooledChannels;
                   const std::int64_t start = volume * windows.volume_size();
                   pool({windows.shape(), source(x) + start, target(values) + volume * outputs,
                         target(indices) + volume * outputs, false},
                        channels, x.size() - start,
                        {output, smaller(output + simd::kPooledOutputs, outputs)},
                        {channel, smaller(channel + simd::kPooledChannels, channels)});
                 }
               });
}

template <>
void adaptive_max_pool3d_grad<Device::cpu>(const ConstView& grad_values, const ConstView& indices,
                                           bool all_inside, std::int64_t interleaved,
                                           const View& grad_x, const Context& context) {
  if (indices.size() == 0) {
    std::memset(grad_x.mutable_data(), 0, grad_x.size() * size_of(grad_x.dtype()));
    return;
  }
  const Windows windows(grad_x, indices, context);
  const Scratch<std::int64_t> kept(context, all_inside ? 0 : indices.size());
  if (!all_inside) test_windows(windows, indices, kept.data(), context);

  const std::int64_t inputs = windows.volume_size();
  const std::int64_t outputs = indices.size() / windows.shape().volumes;
  std::vector<Segment> volumes(windows.shape().volumes);
  for (std::int64_t i = 0; i < std::ssize(volumes); ++i) {
    volumes[i] = {{i * outputs, (i + 1) * outputs}, {i * inputs, (i + 1) * inputs}};
  }
  const auto add = [&, packed = AddRows(source(grad_values), 1)](
                       const Share& share, const simd::Picks& picks, Target sums) {
    if (interleaved == 1) return packed(share, picks, sums);
    const std::int64_t first = share.segment.entries.begin;
    const std::int64_t channel = first / outputs % interleaved;
    visit_float(grad_values.dtype(), [&]<class T> {
      const T* own = grad_values.data<T>() + first - channel * outputs + channel;
      for (std::int64_t i = 0; i < picks.count; ++i)
        sums.as<Widened<T>>()[picks.rows[i]] +=
            convert<Widened<T>>(own[(picks.entries[i] - first) * interleaved]);
    });
  };
  scatter_add(
      {all_inside ? source(indices) : source(kept.data()), volumes, 1, widened(grad_x.dtype())},
      context, add, RoundSums(target(grad_x), 1, should_stream(grad_x)));
}

}  // namespace pointkit::backend
