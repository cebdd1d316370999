#include "cpu/simd/stack_group_points.h"

#include "common/dispatch.h"
#include "cpu/prefetch.h"
#include "cpu/simd/add_row.h"
#include "cpu/simd/transpose.h"
#include "cpu/simd/write_out.h"

namespace pointkit::cpu::simd {
namespace {

template <class T>
void gather(const Grouping& grouping, Segment segment, const void** rows, T* staging) {
  constexpr std::int64_t kItem = sizeof(T);
  const std::int64_t channels = grouping.channels;
  const std::int64_t slots = grouping.slots;
  const T* features = grouping.features.as<T>() + segment.rows.begin * channels;
  // A piece is whole cache lines of each feature row.
  constexpr std::int64_t kLine = kStagingBytesPerSlot / kItem;
  const std::int64_t piece = larger(kStagingBytes / kStagingBytesPerSlot / slots, 1) * kLine;
  const std::int64_t capacity = piece * slots;

  T* out = grouping.y.as<T>() + segment.entries.begin * (grouping.lead + channels) * slots;
  std::int64_t staged = 0;
  const auto flush = [&] {
    write_out(out, staging, staged * kItem, grouping.streaming);
    out += staged;
    staged = 0;
  };
  for (std::int64_t centre = segment.entries.begin; centre < segment.entries.end; ++centre) {
    visit_index(grouping.indices.dtype, [&]<class Index> {
      const Index* index = grouping.indices.as<Index>() + centre * slots;
      for (std::int64_t s = 0; s < slots; ++s) {
        rows[s] = in_range(index[s], segment.rows.size()) ? features + index[s] * channels
                                                          : grouping.zero_row;
      }
    });
    for (std::int64_t channel = 0; channel < grouping.lead; ++channel) {
      if (staged + slots > capacity) flush();
      std::memcpy(staging + staged,
                  grouping.prefix.as<T>() + (centre * grouping.lead + channel) * slots,
                  slots * kItem);
      staged += slots;
    }
    for (std::int64_t first = 0; first < channels; first += piece) {
      const std::int64_t width = smaller(piece, channels - first);
      if (staged + width * slots > capacity) flush();
      const auto row = [&](std::int64_t s) { return static_cast<const T*>(rows[s]) + first; };
      transpose(row, slots, width, staging + staged);
      staged += width * slots;
    }
  }
  flush();
  finish_streaming();
}

template <class T>
void add(const T* grad_y, std::int64_t channels, std::int64_t slots, Range columns,
         const Picks& picks, Widened<T>* sums) {
  constexpr std::int64_t kSlotsAtOnce = 32;
  // In longer groups, what is read next lies further along each channel.
  constexpr std::int64_t kLongGroup = 256;
  // Few, so that transposing and adding alternate often, and the prefetches never pause for long.
  constexpr std::int64_t kChannelsAtOnce = 2 * kCacheLine / sizeof(T);
  alignas(kCacheLine) std::array<T, kSlotsAtOnce * kChannelsAtOnce + kTransposeSlackBytes> staging;
  std::int64_t centre = picks.entries[0] / slots;
  for (int begin = 0, end = 0; begin < picks.count; begin = end) {
    const std::int64_t first_entry = picks.entries[begin];
    while (first_entry >= (centre + 1) * slots) ++centre;
    const std::int64_t limit = smaller((centre + 1) * slots, first_entry + kSlotsAtOnce);
    while (end < picks.count && picks.entries[end] < limit) ++end;

    const T* group = grad_y + centre * channels * slots + (first_entry - centre * slots);
    for (std::int64_t first = columns.begin; first < columns.end; first += kChannelsAtOnce) {
      const std::int64_t width = smaller(kChannelsAtOnce, columns.end - first);
      const auto row = [&](std::int64_t c) { return group + (first + c) * slots; };
      transpose(row, width, limit - first_entry, staging.data());
      for (std::int64_t c = 0; slots > kLongGroup && c < width; ++c)
        prefetch(row(c), 2 * kSlotsAtOnce * sizeof(T), kSlotsAtOnce * sizeof(T));
      for (int k = begin; k < end; ++k) {
        if (slots > kLongGroup) {
          prefetch(sums + picks.rows[smaller(k + kRowsAhead, picks.count - 1)] * columns.size(),
                   (first - columns.begin) * sizeof(*sums), width * sizeof(*sums));
        } else {
          // The same part of the next centre's group, a slot's worth at a time.
          const std::int64_t slot_bytes = width * sizeof(T);
          prefetch(row(0), channels * slots * sizeof(T) + (k - begin) * slot_bytes, slot_bytes);
        }
        add_row(&staging[(picks.entries[k] - first_entry) * width], width,
                sums + picks.rows[k] * columns.size() + (first - columns.begin));
      }
    }
  }
}

}  // namespace

template <>
void gather_groups<kIsa>(const Grouping& grouping, Segment segment, const void** rows,
                         std::byte* staging) {
  visit_width(grouping.y.dtype,
              [&]<class T> { gather(grouping, segment, rows, reinterpret_cast<T*>(staging)); });
}

template <>
void add_groups<kIsa>(Source grad_y, std::int64_t channels, std::int64_t slots, Range columns,
                      const Picks& picks, Target sums) {
  visit_float(grad_y.dtype, [&]<class T> {
    add(grad_y.as<T>(), channels, slots, columns, picks, sums.as<Widened<T>>());
  });
}

}  // namespace pointkit::cpu::simd
