#include "engines/sort/cpu/runs.h"

#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "core/dispatch.h"
#include "engines/sort/cpu/radix_sort.h"
#include "engines/sort/cpu/unpack_keys.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/prefetch.h"
#include "runtime/simd/convert.h"

// An item is one word of an entry's key above the entry's number, so sorting items is stable. The
// most significant word goes first, and further words are needed only while some entries tie.
namespace pointkit::cpu {
namespace {

constexpr std::int64_t kEntryGrain = 8192;

// Sums are made a few runs at a time, in the first-level cache.
constexpr std::int64_t kTileBytes = 16384;

template <class From, class To>
void copy_first_rows(const simd::RunArrays arrays, Range runs, const From* from, std::int64_t width,
                     To* to) {
  for (std::int64_t run = runs.begin; run < runs.end; ++run) {
    const From* ahead =
        from + arrays.first_entry(smaller(run + kShortRowsAhead, runs.end - 1)) * width;
    prefetch(ahead);
    const From* row = from + arrays.first_entry(run) * width;
    if (width == 1) {
      to[run] = static_cast<To>(*row);
    } else {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < width; ++i) to[run * width + i] = static_cast<To>(row[i]);
    }
  }
}

template <class Value>
void write_each(const View& out, int threads, const Value& value) {
  parallel_for(out.size(), kEntryGrain, threads, [&](Range runs, int /*worker*/) {
    visit_index(out.dtype(), [&]<class Index> {
      auto* to = out.mutable_data<Index>();
      for (auto run = runs.begin; run < runs.end; ++run) to[run] = static_cast<Index>(value(run));
    });
  });
}

}  // namespace

Runs::Runs(std::int64_t entry_count, const Survey& survey, const Pack& pack, const Context& context)
    : survey_(survey),
      context_(context),
      threads_(thread_count(context)),
      entry_count_(entry_count),
      buffers_(context, entry_count, 2),
      starts_(context, entry_count + 1),
      items_(buffers_.data(0)),
      spare_(buffers_.data(1)) {
  starts_.data()[0] = 0;
  if (entry_count == 0) return;
  const int entry_bits =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(entry_count - 1)));
  const auto for_each_range = [&](const auto& body) {
    parallel_for(entry_count, kEntryGrain, threads_,
                 [&](Range range, int /*worker*/) { body(range); });
  };
  // The top bit is kept free, to tell apart the neighbouring runs of the words so far.
  const std::vector<KeyWord> words = plan_words(survey.columns, 63 - entry_bits);
  has_whole_keys_ = words.size() == 1;
  const KeyWord& top = words.front();
  for_each_range([&](Range entries) { pack({top, entry_bits, entries, items_}); });
  if (survey.needs_sort && radix_sort(items_, spare_, entry_count,
                                      {entry_bits, entry_bits + top.bits}, context) == spare_) {
    std::swap(items_, spare_);
  }
  const bool any_dropped = survey.drops && items_[entry_count - 1] >> entry_bits == top.all_ones();
  number(entry_bits);

  for (auto word = words.begin() + 1; word != words.end() && count_ < entry_count; ++word) {
    for_each_range([&](Range entries) { pack({*word, entry_bits, entries, spare_}); });
    for_each_range([&, sorted = arrays()](Range positions) {
      for (auto i = positions.begin; i < positions.end; ++i) {
        prefetch(spare_ + sorted.entry_at(smaller(i + kShortRowsAhead, positions.end - 1)));
        items_[i] =
            static_cast<std::uint64_t>(sorted.run_at(i)) << 63U | spare_[sorted.entry_at(i)];
      }
    });
    if (survey.needs_sort) {
      sort_each(items_, spare_, std::span(starts_.data(), count_ + 1),
                {entry_bits, entry_bits + word->bits}, context);
    }
    number(entry_bits);
  }
  if (any_dropped) --count_;
}

void Runs::number(int entry_bits) {
  const auto count_runs = for_active_isa([]<Isa isa> { return &simd::count_runs<isa>; });
  const auto number_runs = for_active_isa([]<Isa isa> { return &simd::number_runs<isa>; });
  const int part_count = worker_count(entry_count_, kEntryGrain, threads_);
  std::vector<simd::SortedPart> parts(part_count);
  for_each_part(entry_count_, part_count, [&](int part, Range positions) {
    parts[part] = {positions, entry_bits, part > 0 ? items_[positions.begin - 1] : ~items_[0], {}};
    parts[part].runs.end = count_runs(items_, parts[part]);
  });
  count_ = 0;
  for (simd::SortedPart& part : parts) {
    part.runs = {count_, count_ + part.runs.end};
    count_ = part.runs.end;
  }
  for_each_part(entry_count_, part_count, [&](int part, Range /*positions*/) {
    number_runs(items_, parts[part], starts_.data(), run_keys());
  });
  starts_.data()[count_] = static_cast<std::uint32_t>(entry_count_);
}

void Runs::write_inverse(const View& inverse) const {
  parallel_for(entry_count_, kEntryGrain, threads_, [&](Range positions, int /*worker*/) {
    visit_index(inverse.dtype(),
                [sorted = arrays(), dropped = count_, positions, &inverse]<class Index> {
                  auto* to = inverse.mutable_data<Index>();
                  for (auto i = positions.begin; i < positions.end; ++i) {
                    prefetch(to + sorted.entry_at(smaller(i + kShortRowsAhead, positions.end - 1)));
                    const std::int64_t run = sorted.run_at(i);
                    to[sorted.entry_at(i)] = static_cast<Index>(run == dropped ? -1 : run);
                  }
                });
  });
}

void Runs::write_sizes(const View& sizes) const {
  write_each(sizes, threads_, [sorted = arrays()](std::int64_t run) { return sorted.size(run); });
}

void Runs::write_first_entries(const View& first) const {
  write_each(first, threads_,
             [sorted = arrays()](std::int64_t run) { return sorted.first_entry(run); });
}

void Runs::write_first_rows(const ConstView& x, const View& rows) const {
  if (rows.size() == 0) return;
  const std::int64_t width = rows.size() / count_;
  parallel_for(count_, ceil_div(kEntryGrain, width), threads_, [&](Range runs, int /*worker*/) {
    const auto copy = [&]<class From, class To = From> {
      // Keys are read in order, and the rows that they came from at random.
      if (has_whole_keys_ && !is_float(x.dtype())) {
        const std::uint64_t bias = x.dtype() == DType::uint64 ? 0 : kOrdinalOfZero;
        return unpack_keys(run_keys(), runs, survey_.columns, bias, rows.mutable_data<To>());
      }
      copy_first_rows(arrays(), runs, x.data<From>(), width, rows.mutable_data<To>());
    };
    if (x.dtype() == rows.dtype()) {
      visit_dtype<std::uint64_t, std::uint32_t, std::uint16_t, std::uint8_t>(
          unsigned_like(x.dtype()), copy);
    } else if (x.dtype() == DType::int32) {
      copy.operator()<std::int32_t, std::int64_t>();
    } else {
      copy.operator()<std::int64_t, std::int32_t>();
    }
  });
}

void Runs::merge(const Merge& merge) const {
  if (merge.out.size() == 0) return;
  const auto add = for_active_isa([]<Isa isa> { return &simd::add_runs<isa>; });
  const auto round = for_active_isa([]<Isa isa> { return &simd::convert_elements<isa>; });
  const auto pick = for_active_isa([]<Isa isa> { return &simd::pick_extremes<isa>; });
  const std::int64_t width = merge.out.size() / count_;
  const std::int64_t tile_rows = ceil_div(kTileBytes, width * sizeof(double));
  const std::int64_t grain = ceil_div(kEntryGrain * count_, entry_count_ * ceil_div(width, 4));
  const Scratch<double> tiles(context_, tile_rows * width, worker_count(count_, grain, threads_));
  parallel_for(count_, grain, threads_, [&](Range runs, int worker) {
    const Target tile = {tiles.data(worker), coalesced_sum(merge.values.dtype())};
    for (std::int64_t first = runs.begin; first < runs.end; first += tile_rows) {
      const Range rows = {first, smaller(first + tile_rows, runs.end)};
      const Target out = target(merge.out) + first * width;
      if (is_extreme(merge.reduce)) {
        const Target winners = merge.winners ? target(*merge.winners) + first * width : tile;
        pick(source(merge.values), width, arrays(), rows, merge.reduce, out,
             winners.as<std::int32_t>());
      } else {
        add(source(merge.values), width, arrays(), rows, merge.reduce, tile);
        round({tile.data, tile.dtype}, rows.size() * width, out);
      }
    }
  });
}

}  // namespace pointkit::cpu
