#include "ops/gather/simd/stack_group_points.h"

#include "core/dispatch.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/add_row.h"
#include "runtime/simd/transpose.h"
#include "runtime/simd/write_out.h"

namespace pointkit::cpu::simd {
namespace {

// Up to here, a row of floats does not fill a tile of a transpose.
constexpr std::int64_t kFewChannels = 3;

// Calls `body<Channels>()`, where 0 stands for more than a few.
template <class Body>
void visit_few(std::int64_t channels, const Body& body) {
  if (channels == 1) return body.template operator()<1>();
  if (channels == 2) return body.template operator()<2>();
  if (channels == kFewChannels) return body.template operator()<kFewChannels>();
  body.template operator()<0>();
}

// For few channels, or else for one slot.
template <int Channels, class T, class Index>
void gather_untiled(const Grouping& grouping, Segment segment) {
  const std::int64_t channels = Channels > 0 ? Channels : grouping.channels;
  const std::int64_t slots = grouping.slots;
  const T* features = grouping.features.as<T>() + segment.rows.begin * channels;
  const T* zeros = static_cast<const T*>(grouping.zero_row);
  const Index* index = grouping.indices.as<Index>() + segment.entries.begin * slots;
  T* out = grouping.y.as<T>() + segment.entries.begin * channels * slots;
  for (auto left = segment.entries.size(); left > 0; --left, out += channels * slots) {
    for (std::int64_t s = 0; s < slots; ++s, ++index) {
      const T* row = in_range(*index, segment.rows.size()) ? features + *index * channels : zeros;
      if constexpr (Channels == 0) std::memcpy(out, row, channels * sizeof(T));
      for (int c = 0; c < Channels; ++c) out[c * slots + s] = row[c];
    }
  }
}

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
  // Where each vector is a whole cache line, its way to memory overlaps with the next transposes.
  const bool skips_staging = kVectorBytes == kCacheLine && grouping.streaming &&
                             slots % kLanes<T> == 0 && bytes_to_line(out) == 0;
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
    if (skips_staging) {
      const std::int64_t lead = grouping.lead * slots;
      if (lead > 0) write_out(out, grouping.prefix.as<T>() + centre * lead, lead * kItem, true);
      const auto row = [&](std::int64_t s) { return static_cast<const T*>(rows[s]); };
      transpose<T, kVectorBytes, true>(row, slots, channels, out + lead);
      out += lead + channels * slots;
      continue;
    }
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

// For few columns.
template <int Columns, class T>
void add_untiled(const T* grad_y, std::int64_t channels, std::int64_t slots, Range columns,
                 const Picks& picks, Widened<T>* sums) {
  std::int64_t centre = picks.entries[0] / slots;
  for (int k = 0; k < picks.count; ++k) {
    const std::int64_t entry = picks.entries[k];
    while (entry >= (centre + 1) * slots) ++centre;
    const T* first = grad_y + (centre * (channels - 1) + columns.begin) * slots + entry;
    prefetch(first, kStreamAheadBytes);
    for (int c = 0; c < Columns; ++c)
      sums[picks.rows[k] * Columns + c] += convert<Widened<T>>(first[c * slots]);
  }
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
          prefetch_stream(row(0) + (k - begin) * width, width * sizeof(T));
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
  visit_width(grouping.y.dtype, [&]<class T> {
    if (grouping.lead > 0 || (grouping.channels > kFewChannels && grouping.slots > 1))
      return gather(grouping, segment, rows, reinterpret_cast<T*>(staging));
    visit_index(grouping.indices.dtype, [&]<class Index> {
      visit_few(grouping.channels,
                [&]<int Channels> { gather_untiled<Channels, T, Index>(grouping, segment); });
    });
  });
}

template <>
void add_groups<kIsa>(Source grad_y, std::int64_t channels, std::int64_t slots, Range columns,
                      const Picks& picks, Target sums) {
  visit_float(grad_y.dtype, [&]<class T> {
    visit_few(columns.size(), [&]<int Columns> {
      if constexpr (Columns == 0) {
        add(grad_y.as<T>(), channels, slots, columns, picks, sums.as<Widened<T>>());
      } else {
        add_untiled<Columns>(grad_y.as<T>(), channels, slots, columns, picks,
                             sums.as<Widened<T>>());
      }
    });
  });
}

}  // namespace pointkit::cpu::simd
