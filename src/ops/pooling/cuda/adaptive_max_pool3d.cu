#include <array>
#include <numeric>

#include "core/dispatch.h"
#include "ops/pooling/backend.h"
#include "ops/pooling/cuda/pool_axes.cuh"
#include "runtime/cuda/elements.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {
namespace {

// From this many packs on, a window gives all lanes of a warp enough to do.
constexpr std::int64_t kLargeWindowPacks = 64;
// A warp's part of a large window: small enough that a few windows fill the GPU.
constexpr std::int64_t kPartPacks = 512;

template <class T>
struct Maximum {
  Widened<T> value;
  std::int64_t position;  ///< in all of x, or with channels last in its volume

  __device__ void merge(const Maximum& other) {
    const bool is_nan = value != value;
    const bool other_is_nan = other.value != other.value;
    const bool wins_tie = other.value == value && other.position < position;
    if (other_is_nan ? !is_nan || other.position > position : other.value > value || wins_tie)
      *this = other;
  }

  __device__ void merge_lanes() {
#pragma unroll
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
      merge({from_lane(value, lane() ^ distance), from_lane(position, lane() ^ distance)});
    }
  }
};

/// The position of the greatest of a window's parts, by a whole warp.
template <class T>
__device__ std::int64_t merged(const Maximum<T>* parts, std::int64_t count) {
  auto best = parts[0];
  for (std::int64_t part = lane(); part < count; part += kWarpSize) best.merge(parts[part]);
  best.merge_lanes();
  return best.position;
}

// Reads a window as aligned packs, line by line. All windows number their packs as if they were the
// largest, and elements outside the window are masked.
template <class T>
class Pooling {
 public:
  Pooling(const ConstView& x, const View& values, const View& indices)
      : axes_(x, values),
        x_(x.data<T>()),
        size_(x.size()),
        skew_(skew_of(x)),
        line_packs_(ceil_div(axes_.width.longest_window() + kSize - line_alignment(), kSize)),
        plane_lines_(axes_.height.longest_window()),
        packs_(line_packs_.value() * plane_lines_.value() * axes_.depth.longest_window()),
        volume_size_(axes_.volume_size()),
        values_(values.mutable_data<T>()),
        indices_(indices) {}

  [[nodiscard]] constexpr std::int64_t packs() const { return packs_; }

  /// Of every `stride`-th of `packs`.
  [[nodiscard]] __device__ Maximum<T> maximum(std::int64_t output, Range packs, int stride) const {
    const Range widths = axes_.width.window(axes_.width.output.peel(output));
    const Range heights = axes_.height.window(axes_.height.output.peel(output));
    const Range depths = axes_.depth.window(axes_.depth.output.peel(output));
    const std::int64_t corner =
        output * volume_size_.value() + offset(depths.begin, heights.begin) + widths.begin;

    Maximum<T> best = {-kInfinity<Widened<T>>, corner};
    for (auto next = packs.begin; next < packs.end; next += kLoadsAtOnce * stride) {
      std::array<Piece, kLoadsAtOnce> pieces;
#pragma unroll
      for (int i = 0; i < kLoadsAtOnce; ++i) {
        std::int64_t depth = next + i * stride;
        const bool is_mine = depth < packs.end;
        const std::int64_t pack = line_packs_.peel(depth);
        const std::int64_t height = plane_lines_.peel(depth);
        const std::int64_t line = corner + offset(depth, height);
        const bool exists = is_mine && depth < depths.size() && height < heights.size();
        pieces[i] = load({line, exists ? line + widths.size() : 0}, pack);
      }
#pragma unroll
      for (int i = 0; i < kLoadsAtOnce; ++i) take(pieces[i], best);
    }
    return best;
  }

  __device__ void write(std::int64_t output, std::int64_t position) const {
    values_[output] = x_[position];
    indices_.set(output, volume_size_.peel(position));
  }

 private:
  static constexpr int kSize = kPackSize<T>;

  struct Piece {
    Pack<T> pack;
    std::int64_t start;
    unsigned wanted;  ///< a bit for each element
  };

  static int skew_of(const ConstView& x) {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(x.data()) / sizeof(T) % kSize);
  }

  // Every line of every window starts a multiple of this many elements into a pack.
  [[nodiscard]] std::int64_t line_alignment() const {
    const std::int64_t input = axes_.width.input.value();
    const std::int64_t output = axes_.width.output.value();
    return std::gcd(std::gcd(kSize, skew_), input % output == 0 ? input / output : 1);
  }

  [[nodiscard]] __device__ std::int64_t offset(std::int64_t depth, std::int64_t height) const {
    return (depth * axes_.height.input.value() + height) * axes_.width.input.value();
  }

  [[nodiscard]] __device__ Piece load(Range line, std::int64_t pack) const {
    Piece piece = {{}, ((line.begin + skew_) & -kSize) - skew_ + pack * kSize, 0};
    if (piece.start >= line.end || line.size() <= 0) return piece;
    piece.wanted = (1U << smaller(line.end - piece.start, kSize)) -
                   (1U << larger(line.begin - piece.start, 0));
    if (piece.start >= 0 && piece.start + kSize <= size_) {
      piece.pack = Pack<T>::load(x_ + piece.start);
    } else {
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        if (in_range(piece.start + i, size_)) piece.pack.elements[i] = x_[piece.start + i];
      }
    }
    return piece;
  }

  __device__ static void take(const Piece& piece, Maximum<T>& best) {
    int winner = -1;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const auto value = convert<Widened<T>>(piece.pack.elements[i]);
      if ((piece.wanted >> i & 1U) != 0 && (value > best.value || value != value)) {
        best.value = value;
        winner = i;
      }
    }
    if (winner >= 0) best.position = piece.start + winner;
  }

  PoolAxes axes_;
  const T* x_;
  std::int64_t size_;
  int skew_;  ///< how many elements into a pack x starts
  Divisor line_packs_;
  Divisor plane_lines_;
  std::int64_t packs_;
  Divisor volume_size_;
  T* values_;
  Integers indices_;
};

template <class T>
void pool_small_windows(const Gpu& gpu, const Pooling<T>& pooling, std::int64_t outputs) {
  for_each<Registers::many>(gpu, outputs, [=] __device__(std::int64_t output) {
    pooling.write(output, pooling.maximum(output, {0, pooling.packs()}, 1).position);
  });
}

template <class T>
void pool_large_windows(const Gpu& gpu, const Pooling<T>& pooling, std::int64_t outputs) {
  const Divisor parts(ceil_div(pooling.packs(), kPartPacks));
  const Buffer<Maximum<T>> memory(gpu, parts.value() > 1 ? outputs * parts.value() : 0);
  Maximum<T>* maxima = memory.data();
  for_each_warp<Registers::many>(
      gpu, outputs * parts.value(), 0, [=] __device__(std::int64_t part) {
        std::int64_t output = part;
        const std::int64_t first = parts.peel(output) * kPartPacks;
        auto best = pooling.maximum(
            output, {first + lane(), smaller(first + kPartPacks, pooling.packs())}, kWarpSize);
        best.merge_lanes();
        if (lane() > 0) return;
        if (parts.value() > 1) {
          maxima[part] = best;
        } else {
          pooling.write(output, best.position);
        }
      });
  if (parts.value() == 1) return;
  for_each_warp(gpu, outputs, 0, [=] __device__(std::int64_t output) {
    const std::int64_t position = merged(maxima + output * parts.value(), parts.value());
    if (lane() == 0) pooling.write(output, position);
  });
}

/// Neighbouring threads take neighbouring channels. A thread scans a part of a window, and a second
/// launch merges the parts, so that a few large windows still fill the GPU.
template <class T>
void pool_channels_last(const Gpu& gpu, const ConstView& x, const View& values,
                        const View& indices) {
  const PoolAxes axes(x, values);
  const Divisor channels(x.extent(-4));
  const std::int64_t longest =
      axes.depth.longest_window() * axes.height.longest_window() * axes.width.longest_window();
  const Divisor parts(ceil_div(longest, kPartPacks));
  const std::int64_t inputs = axes.volume_size();
  const Divisor outputs(values.extent(-3) * values.extent(-2) * values.extent(-1));
  const Buffer<Maximum<T>> memory(gpu, parts.value() > 1 ? values.size() * parts.value() : 0);
  Maximum<T>* maxima = memory.data();
  const T* all = x.data<T>();
  T* out = values.mutable_data<T>();
  const Integers places(indices);
  for_each<Registers::many>(gpu, values.size() * parts.value(), [=] __device__(std::int64_t item) {
    const std::int64_t channel = channels.peel(item);
    const std::int64_t part = parts.peel(item);
    std::int64_t rest = outputs.peel(item);
    const std::int64_t output = (item * channels.value() + channel) * outputs.value() + rest;
    const Range widths = axes.width.window(axes.width.output.peel(rest));
    const Range heights = axes.height.window(axes.height.output.peel(rest));
    const Range depths = axes.depth.window(rest);
    const auto place_of = [&](std::int64_t d, std::int64_t h, std::int64_t w) {
      return ((depths.begin + d) * axes.height.input.value() + heights.begin + h) *
                 axes.width.input.value() +
             widths.begin + w;
    };
    const T* own = all + item * inputs * channels.value() + channel;
    const auto first = static_cast<std::uint32_t>(part * kPartPacks);
    const auto line = first / static_cast<std::uint32_t>(widths.size());
    std::int64_t d = line / static_cast<std::uint32_t>(heights.size());
    std::int64_t h = line - d * heights.size();
    std::int64_t w = first - line * widths.size();
    Maximum<T> best = {-kInfinity<Widened<T>>, place_of(0, 0, 0)};
    for (int i = 0; i < kPartPacks && d < depths.size(); ++i) {
      best.merge(
          {convert<Widened<T>>(own[place_of(d, h, w) * channels.value()]), place_of(d, h, w)});
      w = w + 1 < widths.size() ? w + 1 : 0;
      h = w > 0 ? h : h + 1 < heights.size() ? h + 1 : 0;
      d += w == 0 && h == 0 ? 1 : 0;
    }
    if (parts.value() > 1) {
      maxima[output * parts.value() + part] = best;
    } else {
      out[output] = own[best.position * channels.value()];
      places.set(output, best.position);
    }
  });
  if (parts.value() == 1) return;
  for_each_warp(gpu, values.size(), 0, [=] __device__(std::int64_t output) {
    const std::int64_t position = merged(maxima + output * parts.value(), parts.value());
    if (lane() > 0) return;
    std::int64_t sample = output / outputs;
    const std::int64_t channel = channels.peel(sample);
    out[output] = all[(sample * inputs + position) * channels.value() + channel];
    places.set(output, position);
  });
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void adaptive_max_pool3d<Device::cuda>(const ConstView& x, const View& values, const View& indices,
                                       const Context& context) {
  const Gpu gpu(x.device(), context);
  visit_float(x.dtype(), [&]<class T> {
    const Pooling<T> pooling(x, values, indices);
    if (pooling.packs() < kLargeWindowPacks) return pool_small_windows(gpu, pooling, values.size());
    pool_large_windows(gpu, pooling, values.size());
  });
}

template <>
void adaptive_max_pool3d_channels_last<Device::cuda>(const ConstView& x, const View& values,
                                                     const View& indices, const Context& context) {
  const Gpu gpu(x.device(), context);
  visit_float(x.dtype(), [&]<class T> { pool_channels_last<T>(gpu, x, values, indices); });
}

}  // namespace pointkit::backend
