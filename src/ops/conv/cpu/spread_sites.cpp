#include <algorithm>
#include <utility>
#include <vector>

#include "core/dispatch.h"
#include "engines/sort/cpu/keys.h"
#include "ops/conv/backend.h"
#include "runtime/cpu/parallel.h"

// Each input lists the outputs that it reaches. Sorted by those, each run of the list is a row of
// the map.
namespace pointkit::cpu {
namespace {

struct Arrival {
  std::int32_t input;
  std::int32_t position;
};

/// Lists, with room for one more than they can get.
struct Arrivals {
  std::uint64_t* keys;
  Arrival* sources;
};

/// Follows each of `count` arrivals along one more axis, and returns how many there are then.
/// Whether a position lands cannot be predicted, so each is written, and counted only if it does.
template <class Cell>
std::int64_t follow_axis(const SiteSpread& spread, int column, const Cell* coords,
                         std::span<const SiteSpread::Reach> steps, const Arrivals from,
                         std::int64_t count, const Arrivals to) {
  const SiteSpread plan = spread;  // which no store below can then change
  const auto size = static_cast<std::int32_t>(steps.size());
  std::int64_t landed = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto [input, position] = from.sources[i];
    const std::uint64_t key = from.keys[i];
    const auto start =
        plan.start(column, coords[std::int64_t{input} * plan.kernel.columns + column]);
    for (std::int32_t j = 0; j < size; ++j) {
      const SiteSpread::Reach step = steps[j];
      to.keys[landed] = key | static_cast<std::uint64_t>(start.whole + step.whole)
                                  << plan.space.shifts[column];
      to.sources[landed] = {input, position * size + j};
      landed += plan.lands(column, start, step) ? 1 : 0;
    }
  }
  return landed;
}

std::int64_t list_arrivals(const ConstView& inputs, const SiteSpread& spread, const Arrivals& out,
                           const Context& context) {
  const int columns = spread.kernel.columns;
  PerColumn<std::vector<SiteSpread::Reach>> steps;
  for (int column = 0; column < columns; ++column) {
    for (std::int64_t j = 0; j < spread.kernel.axes[column].size; ++j)
      steps[column].push_back(spread.step(column, j));
  }
  constexpr std::int64_t kCachedArrivals = 1024;
  const std::int64_t run = ceil_div(kCachedArrivals, spread.most_reached);
  const Scratch<std::uint64_t> keys(context, run * spread.most_reached + 1, 2);
  const Scratch<Arrival> sources(context, run * spread.most_reached + 1, 2);
  std::int64_t total = 0;
  visit_index(inputs.dtype(), [&]<class Cell> {
    const Cell* coords = inputs.data<Cell>();
    for (std::int64_t first = 0; first < inputs.extent(0); first += run) {
      std::int64_t count = smaller(run, inputs.extent(0) - first);
      Arrivals from = {keys.data(0), sources.data(0)};
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t cloud = coords[(first + i) * columns] - spread.space.cells[0].begin;
        from.keys[i] = static_cast<std::uint64_t>(cloud) << spread.space.shifts[0];
        from.sources[i] = {static_cast<std::int32_t>(first + i), 0};
      }
      for (int column = 1; column < columns; ++column) {
        const Arrivals to = column + 1 == columns
                                ? Arrivals{out.keys + total, out.sources + total}
                                : Arrivals{keys.data(column % 2), sources.data(column % 2)};
        count =
            follow_axis(spread, column, coords, steps[column], std::exchange(from, to), count, to);
      }
      total += count;
    }
  });
  return total;
}

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
std::int64_t spread_sites<Device::cpu>(const ConstView& inputs, const SiteSpread& spread,
                                       const Allocate<KernelMapOutputs>& allocate,
                                       const Context& context) {
  const std::int64_t most = inputs.extent(0) * spread.most_reached + 1;
  const Scratch<std::uint64_t> keys(context, most);
  const Scratch<Arrival> sources(context, most);
  const std::int64_t count = list_arrivals(inputs, spread, {keys.data(), sources.data()}, context);
  const SortedKeys runs(std::span(keys.data(), count), context);
  const KernelMapOutputs out = allocate(runs.run_count());
  const std::int64_t volume = spread.kernel.volume;
  const std::int64_t grain = grain_for(volume * size_of(out.idx.dtype()));
  parallel_for(runs.run_count(), grain, thread_count(context), [&](Range range, int /*worker*/) {
    visit_index(out.idx.dtype(), [&, sorted = runs.arrays(), space = spread.space]<class Index> {
      Index* idx = out.idx.mutable_data<Index>();
      Index* coords = out.coords.mutable_data<Index>();
      const int columns = spread.kernel.columns;
      constexpr std::int64_t kCachedRows = 64;
      for (auto first = range.begin; first < range.end; first += kCachedRows) {
        const std::int64_t end = smaller(first + kCachedRows, range.end);
        std::fill(idx + first * volume, idx + end * volume, -1);
        // Backwards, so that the first of equal inputs stays.
        for (std::int64_t i = sorted.starts[end], last = sorted.starts[first]; i-- > last;) {
          const Arrival arrival = sources.data()[sorted.entry_at(i)];
          idx[sorted.run_at(i) * volume + arrival.position] = arrival.input;
        }
        for (auto row = first; row < end; ++row) {
          const std::uint64_t key = keys.data()[sorted.first_entry(row)];
          for (int column = 0; column < columns; ++column)
            coords[row * columns + column] = static_cast<Index>(space.cell_of(key, column));
        }
      }
    });
  });
  return runs.run_count();
}

}  // namespace pointkit::backend
