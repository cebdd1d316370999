#include <array>
#include <cstring>

#include "core/dispatch.h"
#include "ops/pooling/simd/adaptive_max_pool3d.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/convert.h"
#include "runtime/simd/transpose.h"

// The lanes go across channels. A tile of results is then transposed, since they are packed.
namespace pointkit::cpu::simd {
namespace {

template <class Stored>
class ChannelTile {
  using T = Widened<Stored>;
  using Place = IntegerLike<T>;
  static constexpr int kWidth = kLanes<T>;

 public:
  ChannelTile(const Pooling& pooling, std::int64_t all_channels, std::int64_t readable,
              Range channels)
      : pooling_(pooling),
        x_(pooling.x.as<Stored>() + channels.begin),
        step_(all_channels),
        readable_(readable - channels.begin),
        channels_(channels) {}

  void pool(Range outputs) {
    const auto& [volumes, depth, height, width] = pooling_.shape;
    const std::int64_t volume = depth.output * height.output * width.output;
    const std::int64_t index_bytes = size_of(pooling_.indices.dtype);
    std::int64_t w = outputs.begin % width.output;
    std::int64_t h = outputs.begin / width.output % height.output;
    std::int64_t d = outputs.begin / width.output / height.output;
    for (std::int64_t row = 0; row < outputs.size(); ++row) {
      // The results go to many short runs, which the hardware does not foresee.
      if (row < channels_.size()) {
        const std::int64_t start = (channels_.begin + row) * volume + outputs.begin;
        prefetch(pooling_.values.data, start * sizeof(Stored), outputs.size() * sizeof(Stored));
        prefetch(pooling_.indices.data, start * index_bytes, outputs.size() * index_bytes);
      }
      const Window whole = {depth.windows[d], height.windows[h], width.windows[w]};
      if (whole.heights.size() * whole.widths.size() < kLargeWindowRun) {
        reduce(row, whole, true);
      } else {
        // Line by line, so that it is read from memory once and in order.
        for (auto plane = whole.depths.begin; plane < whole.depths.end; ++plane) {
          for (auto line = whole.heights.begin; line < whole.heights.end; ++line)
            reduce(row, {{plane, plane + 1}, {line, line + 1}, whole.widths},
                   plane == whole.depths.begin && line == whole.heights.begin);
        }
      }
      w = w + 1 < width.output ? w + 1 : 0;
      h = w > 0 ? h : h + 1 < height.output ? h + 1 : 0;
      d += w == 0 && h == 0 ? 1 : 0;
    }
    write(outputs, volume);
  }

 private:
  struct Window {
    Range depths;
    Range heights;
    Range widths;
  };

  [[nodiscard]] POINTKIT_INLINE std::int64_t place_of(std::int64_t d, std::int64_t h,
                                                      std::int64_t w) const {
    return (d * pooling_.shape.height.input + h) * pooling_.shape.width.input + w;
  }

  POINTKIT_INLINE void reduce(std::int64_t row, const Window& window, bool is_first) {
    const auto direct = [](const Stored* at) { return load_as<T>(at); };
    const std::int64_t last =
        place_of(window.depths.end - 1, window.heights.end - 1, window.widths.end - 1) * step_;
    std::int64_t c = 0;
    for (; c + 4 * kWidth <= channels_.size(); c += 4 * kWidth)
      reduce<4>(row, c, window, is_first, direct);
    // Spare lanes read the next position's channels, unless that is past the end of x.
    for (; c < channels_.size() && last + c + kWidth <= readable_; c += kWidth)
      reduce<1>(row, c, window, is_first, direct);
    if (c >= channels_.size()) return;
    reduce<1>(row, c, window, is_first, [&](const Stored* at) {
      std::array<Stored, kWidth> some = {};
      std::memcpy(some.data(), at, (channels_.size() - c) * sizeof(Stored));
      return load_as<T>(some.data());
    });
  }

  /// It first hopes for no NaN, which takes half the instructions, and starts again if there is
  /// one.
  template <int Vectors, bool HasNaN = false, class Load>
  POINTKIT_INLINE void reduce(std::int64_t row, std::int64_t channel, const Window& window,
                              bool is_first, const Load& load_at) {
    T* values = &values_[row * kPooledChannels + channel];
    Place* places = &places_[row * kPooledChannels + channel];
    const auto corner = static_cast<Place>(
        place_of(window.depths.begin, window.heights.begin, window.widths.begin));
    std::array<Vector<T>, Vectors> best;
    std::array<Vector<Place>, Vectors> winner;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      best[v] = is_first ? -kInfinity<T> : load(values + v * kWidth);
      winner[v] = is_first ? corner : load(places + v * kWidth);
    }
    xsimd::batch_bool<T, Arch<kVectorBytes>> met_nan(false);
    const std::int64_t step = step_;
    // The same place in the next row of windows.
    const std::int64_t ahead = window.heights.size() * pooling_.shape.width.input * step *
                               static_cast<std::int64_t>(sizeof(Stored));
    for (auto d = window.depths.begin; d < window.depths.end; ++d) {
      for (auto h = window.heights.begin; h < window.heights.end; ++h) {
        const std::int64_t first = place_of(d, h, window.widths.begin);
        const Stored* at = x_ + first * step + channel;
        Vector<Place> here = static_cast<Place>(first);
        for (std::int64_t w = 0; w < window.widths.size(); ++w, here += 1) {
          prefetch(at + w * step, ahead, Vectors * kWidth * sizeof(Stored));
          std::array<Vector<T>, Vectors> found;
#pragma GCC unroll 4
          for (int v = 0; v < Vectors; ++v) {
            found[v] = load_at(at + w * step + v * kWidth);
            auto wins = found[v] > best[v];
            if constexpr (HasNaN) wins = wins | xsimd::isnan(found[v]);
            best[v] = xsimd::select(wins, found[v], best[v]);
            winner[v] = xsimd::max(
                winner[v], xsimd::bitwise_cast<Place>(keep(wins, xsimd::bitwise_cast<T>(here))));
          }
#pragma GCC unroll 2
          for (int v = 0; v < Vectors; v += 2)
            met_nan = met_nan | either_is_nan<T>(found[v], found[(v + 1) % Vectors]);
        }
      }
    }
    has_nan_ |= HasNaN;
    if constexpr (!HasNaN) {
      if (xsimd::any(met_nan))
        return reduce<Vectors, true>(row, channel, window, is_first, load_at);
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      best[v].store_unaligned(values + v * kWidth);
      winner[v].store_unaligned(places + v * kWidth);
    }
  }

  /// Calls `take(c, run)` with each channel's results side by side.
  template <class Number, class Take>
  POINTKIT_INLINE void for_each_channel(const Number* tile, std::int64_t count,
                                        const Take& take) const {
    std::array<Number, kPooledOutputs * kPooledChannels + kTransposeSlackBytes> planes;
    transpose([&](std::int64_t row) { return tile + row * kPooledChannels; }, count,
              channels_.size(), planes.data());
    for (std::int64_t c = 0; c < channels_.size(); ++c)
      take(channels_.begin + c, &planes[c * count]);
  }

  void write(Range outputs, std::int64_t volume) const {
    const std::int64_t count = outputs.size();
    for_each_channel(values_.data(), count, [&](std::int64_t c, const T* run) {
      const Target out = pooling_.values + c * volume + outputs.begin;
      if constexpr (kIsHalf<Stored>) {
        convert_elements<kIsa>(source(run), count, out);
      } else {
        std::memcpy(out.data, run, count * sizeof(T));
      }
    });
    visit_index(pooling_.indices.dtype, [&]<class Index> {
      for_each_channel(places_.data(), count, [&](std::int64_t c, const Place* run) {
        Index* out = pooling_.indices.as<Index>() + c * volume + outputs.begin;
        for (std::int64_t i = 0, end = count; i < end; ++i) out[i] = static_cast<Index>(run[i]);
        // Narrowing has made every NaN the same, but the result is the input's own.
        for (std::int64_t i = 0; kIsHalf<Stored> && has_nan_ && i < count; ++i)
          pooling_.values.as<Stored>()[c * volume + outputs.begin + i] =
              pooling_.x.as<Stored>()[run[i] * step_ + c];
      });
    });
  }

  const Pooling& pooling_;
  const Stored* x_;
  std::int64_t step_;
  std::int64_t readable_;
  Range channels_;
  bool has_nan_ = false;
  alignas(kVectorBytes) std::array<T, kPooledOutputs * kPooledChannels> values_;
  alignas(kVectorBytes) std::array<Place, kPooledOutputs * kPooledChannels> places_;
};

}  // namespace

template <>
void pool_channels_last<kIsa>(const Pooling& pooling, std::int64_t all_channels,
                              std::int64_t readable, Range outputs, Range channels) {
  visit_float(pooling.x.dtype, [&]<class Stored> {
    ChannelTile<Stored>(pooling, all_channels, readable, channels).pool(outputs);
  });
}

}  // namespace pointkit::cpu::simd
