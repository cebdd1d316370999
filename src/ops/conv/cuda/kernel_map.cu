#include "engines/sort/cuda/runs.cuh"
#include "ops/conv/backend.h"

namespace pointkit::cuda {
namespace {

/// Entry e is the (e % most_reached)-th output that input e / most_reached can reach.
struct Arrivals {
  struct Arrival {
    std::uint64_t key;
    std::int64_t input;
    std::int64_t position;
  };
  static constexpr std::uint64_t kNowhere = UINT64_MAX;

  SiteSpread spread;
  Integers coords;
  Divisor per_input;

  [[nodiscard]] __device__ Arrival at(std::int64_t entry) const {
    std::int64_t choice = per_input.peel(entry);
    Arrival arrival = {0, entry, 0};
    for (int column = 0; column < spread.kernel.columns; ++column) {
      const std::int64_t size = spread.kernel.axes[column].size;
      const std::int64_t period = spread.periods[column];
      const std::int64_t choices = ceil_div(size, period);
      const auto start = spread.start(column, coords[entry * spread.kernel.columns + column]);
      std::int64_t j = choice % choices * period;
      const std::int64_t end = smaller(j + period, size);
      while (j < end && !spread.lands(column, start, spread.step(column, j))) ++j;
      if (j == end) return {kNowhere, 0, 0};
      const std::int64_t cell = start.whole + spread.step(column, j).whole;
      arrival.key |= static_cast<std::uint64_t>(cell) << spread.space.shifts[column];
      arrival.position = arrival.position * size + j;
      choice /= choices;
    }
    return arrival;
  }

  __device__ std::uint64_t operator()(const KeyWord& /*only*/, std::int64_t entry) const {
    return at(entry).key;
  }
};

}  // namespace
}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void look_up_sites<Device::cuda>(const ConstView& inputs, const ConstView& outputs,
                                 const SiteLookup& lookup, const KernelMapOutputs& out,
                                 const Context& context) {
  const std::int64_t count = inputs.extent(0);
  const std::int64_t volume = lookup.kernel.volume;
  const Gpu gpu(outputs.device(), context,
                sorting_bytes<std::uint64_t>(count) + volume * size_of(DType::uint64));
  SortablePairs<std::uint64_t> table(gpu, count);
  const Buffer<std::uint64_t> memory(gpu, volume);
  const Integers known(inputs);
  const Integers wanted(outputs);
  const Integers copied(out.coords);
  const std::int64_t cells = outputs.size();
  std::uint64_t* offsets = memory.data();
  std::uint64_t* keys = table.keys();
  std::uint32_t* rows = table.values();
  for_each(gpu, larger(larger(count, volume), cells), [=] __device__(std::int64_t i) {
    if (i < cells) copied.set(i, wanted[i]);
    if (i < volume) offsets[lookup.position(i)] = lookup.offset(i);
    if (i >= count) return;
    keys[i] = lookup.inputs.of(known, i);
    rows[i] = static_cast<std::uint32_t>(i);
  });
  table.sort(lookup.space.bits);
  keys = table.keys();
  rows = table.values();
  const Divisor positions(volume);
  const KeyForm form = lookup.outputs;
  const std::int64_t centre = lookup.is_submanifold ? volume / 2 : -1;
  const Integers idx(out.idx);
  for_each(gpu, out.idx.size(), [=] __device__(std::int64_t item) {
    std::int64_t row = item;
    const std::int64_t position = positions.peel(row);
    if (position == centre) return idx.set(item, row);
    const std::uint64_t key = form.of(wanted, row) + offsets[position];
    const std::int64_t at = partition_point(count, [&](std::int64_t i) { return keys[i] < key; });
    idx.set(item, at < count && keys[at] == key ? std::int64_t{rows[at]} : -1);
  });
}

template <>
std::int64_t spread_sites<Device::cuda>(const ConstView& inputs, const SiteSpread& spread,
                                        const Allocate<KernelMapOutputs>& allocate,
                                        const Context& context) {
  const std::int64_t count = inputs.extent(0) * spread.most_reached;
  const Gpu gpu(inputs.device(), context, runs_bytes(count, 0));
  const Arrivals arrivals = {spread, Integers(inputs), Divisor(spread.most_reached)};
  // One bit more, for the entries that go nowhere.
  const Survey survey = {{{0, std::uint64_t{1} << spread.space.bits}}, true, true};
  Runs runs(gpu, count, survey, [&](const Packing& packing) { pack_keys(gpu, packing, arrivals); });
  const KernelMapOutputs out = allocate(runs.wait_for_count());
  const SortedEntries::Arrays sorted = runs.arrays();
  const Integers coords(out.coords);
  const Integers idx(out.idx);
  for_each<Registers::many>(gpu, runs.count(), [=] __device__(std::int64_t row) {
    const SiteKernel& kernel = arrivals.spread.kernel;
    for (std::int64_t j = 0; j < kernel.volume; ++j) idx.set(row * kernel.volume + j, -1);
    const Range members = sorted.positions_of(row);
    Arrivals::Arrival arrival = {};
    // Backwards, so that the first of equal inputs stays.
    for (auto i = members.end; i-- > members.begin;) {
      arrival = arrivals.at(sorted.entries[i]);
      idx.set(row * kernel.volume + arrival.position, arrival.input);
    }
    for (int column = 0; column < kernel.columns; ++column)
      coords.set(row * kernel.columns + column, arrivals.spread.space.cell_of(arrival.key, column));
  });
  return runs.count();
}

}  // namespace pointkit::backend
