#include <array>
#include <cstring>

#include "core/dispatch.h"
#include "ops/gather/simd/group_points.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/transpose.h"
#include "runtime/simd/write_out.h"

namespace pointkit::cpu::simd {
namespace {

// Stays in the first-level cache.
constexpr std::int64_t kStagedBytes = 16'384;

}  // namespace

template <>
void gather_rows<kIsa>(const RowSource& from, Range entries, Target out, bool streaming) {
  const std::int64_t row_bytes = from.channels * size_of(out.dtype);
  const auto* rows = from.rows.as<std::byte>();
  const auto copy = [&](std::int64_t entry, std::byte* to) {
    const std::int64_t coming = from.indices[smaller(entry + kRowsAhead, entries.end - 1)];
    prefetch(rows, coming * row_bytes, smaller(row_bytes, 4 * kCacheLine));
    const std::int64_t index = from.indices[entry];
    index < 0 ? std::memset(to, 0, row_bytes)
              : std::memcpy(to, rows + index * row_bytes, row_bytes);
  };
  if (!streaming || row_bytes > kStagedBytes) {
    for (auto entry = entries.begin; entry < entries.end; ++entry)
      copy(entry, out.as<std::byte>() + entry * row_bytes);
    return;
  }
  alignas(kCacheLine) std::array<std::byte, kStagedBytes> staging;
  const std::int64_t at_once = larger(kStagedBytes / 4 / row_bytes, 1);
  for (auto first = entries.begin; first < entries.end; first += at_once) {
    const std::int64_t count = smaller(at_once, entries.end - first);
    for (std::int64_t i = 0; i < count; ++i) copy(first + i, &staging[i * row_bytes]);
    write_out(out.as<std::byte>() + first * row_bytes, staging.data(), count * row_bytes, true);
  }
  finish_streaming();
}

template <>
void gather_planes<kIsa>(const RowSource& from, Range entries, Range channels, Target out,
                         std::int64_t plane_size, bool streaming) {
  visit_width(out.dtype, [&]<class T> {
    constexpr std::int64_t kLine = kStagedBytes / kPlaneTile / sizeof(T);
    static constexpr std::array<T, kLine> kZeros = {};
    alignas(kCacheLine) std::array<T, (kStagedBytes + kTransposeSlackBytes) / sizeof(T)> staging;
    std::array<const T*, kPlaneTile> rows;
    for (std::int64_t i = 0; i < entries.size(); ++i) {
      const std::int64_t index =
          from.indices != nullptr ? from.indices[entries.begin + i] : entries.begin + i;
      rows[i] = index < 0 ? nullptr : from.rows.as<T>() + index * from.channels;
    }
    for (auto first = channels.begin; first < channels.end; first += kLine) {
      const std::int64_t width = smaller(kLine, channels.end - first);
      const auto row = [&](std::int64_t i) {
        prefetch(rows[i], (first + kLine) * sizeof(T));
        return rows[i] != nullptr ? rows[i] + first : kZeros.data();
      };
      transpose(row, entries.size(), width, staging.data());
      for (std::int64_t c = 0; c < width; ++c) {
        write_out(out.as<T>() + (first + c) * plane_size + entries.begin,
                  &staging[c * entries.size()], entries.size() * sizeof(T), streaming);
      }
    }
  });
  finish_streaming();
}

}  // namespace pointkit::cpu::simd
