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

/// Which positions lie on an input depends only on its rests of the strides. So the positions fall
/// into patterns, each known by its first, and an input's arrivals are a pattern plus a constant.
class Patterns {
 public:
  explicit Patterns(const SiteSpread& spread);

  /// Writes an input's arrivals, and returns their number. It may write `most_reached`.
  template <class Cell>
  std::int64_t list(const Cell* site, std::int32_t input, std::uint64_t* keys,
                    Arrival* sources) const;

 private:
  /// The first position of an axis that has this rest; if none has, the axis's size or more.
  [[nodiscard]] std::int64_t first_with(int column, std::int64_t rest) const {
    const KernelAxis& axis = spread_.kernel.axes[column];
    if (axis.dilation == 1) return rest < 0 ? axis.size : rest;
    std::int64_t position = 0;
    while (position < axis.size && spread_.step(column, position).rest != rest) ++position;
    return position;
  }

  SiteSpread spread_;
  PerColumn<Range> inner_ = {};  ///< the starts from which every step stays in the key space
  std::vector<Range> members_;   ///< of the pattern that starts at each position
  std::vector<std::int32_t> positions_;
  std::vector<std::uint64_t> key_steps_;
  std::vector<PerColumn<std::int64_t>> steps_;
};

Patterns::Patterns(const SiteSpread& spread) : spread_(spread), members_(spread.kernel.volume) {
  const SiteKernel& kernel = spread.kernel;
  std::vector<std::pair<std::int64_t, std::int32_t>> order;  // by pattern
  std::vector<PerColumn<std::int64_t>> steps(kernel.volume);
  for (std::int32_t position = 0; position < kernel.volume; ++position) {
    std::int64_t first = 0;
    std::int64_t scale = 1;
    for (int column = kernel.columns - 1; column > 0; scale *= kernel.axes[column--].size) {
      const std::int64_t along = position / scale % kernel.axes[column].size;
      first += along % spread.periods[column] * scale;
      steps[position][column] = spread.step(column, along).whole;
    }
    order.emplace_back(first, position);
  }
  std::ranges::sort(order);
  for (const auto& [first, position] : order) {
    if (position == first) members_[first].begin = std::ssize(positions_);
    positions_.push_back(position);
    members_[first].end = std::ssize(positions_);
    std::uint64_t& key_step = key_steps_.emplace_back(0);
    for (int column = 1; column < kernel.columns; ++column)
      key_step += static_cast<std::uint64_t>(steps[position][column])
                  << spread.space.shifts[column];
    steps_.push_back(steps[position]);
  }
  positions_.resize(kernel.volume + spread.most_reached);
  key_steps_.resize(positions_.size());
  for (int column = 0; column < kernel.columns; ++column) {
    const std::int64_t farthest = steps.back()[column];
    inner_[column] = {larger(-farthest, 0),
                      spread.space.cells[column].size() - larger(farthest, 0)};
  }
}

template <class Cell>
std::int64_t Patterns::list(const Cell* site, std::int32_t input, std::uint64_t* keys,
                            Arrival* sources) const {
  const int columns = spread_.kernel.columns;
  const KeySpace& space = spread_.space;
  std::uint64_t key = static_cast<std::uint64_t>(site[0] - space.cells[0].begin) << space.shifts[0];
  std::int64_t first = 0;
  bool is_inner = true;
  for (int column = 1; column < columns; ++column) {
    const auto [whole, rest] = spread_.start(column, site[column]);
    const std::int64_t along = first_with(column, rest);
    if (along >= spread_.kernel.axes[column].size) return 0;
    first = first * spread_.kernel.axes[column].size + along;
    key += static_cast<std::uint64_t>(whole) << space.shifts[column];
    const Range inner = inner_[column];
    is_inner &= (whole >= inner.begin) & (whole < inner.end);
  }
  const Range members = members_[first];
  if (is_inner) {
    // Always as many, since a loop to the pattern's own end would be mispredicted.
    for (std::int64_t i = 0, most = spread_.most_reached; i < most; ++i) {
      keys[i] = key + key_steps_[members.begin + i];
      sources[i] = {input, positions_[members.begin + i]};
    }
    return members.size();
  }
  std::int64_t count = 0;
  for (auto i = members.begin; i < members.end; ++i) {
    bool lands = true;
    for (int column = 1; column < columns; ++column) {
      lands &= in_range(spread_.start(column, site[column]).whole + steps_[i][column],
                        space.cells[column].size());
    }
    if (!lands) continue;
    keys[count] = key + key_steps_[i];
    sources[count++] = {input, positions_[i]};
  }
  return count;
}

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
std::int64_t spread_sites<Device::cpu>(const ConstView& inputs, const SiteSpread& spread,
                                       const Allocate<KernelMapOutputs>& allocate,
                                       const Context& context) {
  const std::int64_t most = inputs.extent(0) * spread.most_reached;
  const Scratch<std::uint64_t> keys(context, most);
  const Scratch<Arrival> sources(context, most);
  const Patterns patterns(spread);
  const std::int64_t count = visit_index(inputs.dtype(), [&]<class Cell> {
    std::int64_t listed = 0;
    for (std::int32_t input = 0; input < inputs.extent(0); ++input) {
      listed += patterns.list(inputs.data<Cell>() + input * inputs.extent(1), input,
                              keys.data() + listed, sources.data() + listed);
    }
    return listed;
  });
  const SortedKeys runs(std::span(keys.data(), count), context);
  const KernelMapOutputs out = allocate(runs.run_count());
  const std::int64_t volume = spread.kernel.volume;
  const std::int64_t grain = grain_for(volume * size_of(out.idx.dtype()));
  parallel_for(runs.run_count(), grain, thread_count(context), [&](Range range, int /*worker*/) {
    visit_index(out.idx.dtype(), [&, sorted = runs.arrays(), space = spread.space]<class Index> {
      auto* idx = out.idx.mutable_data<Index>();
      auto* coords = out.coords.mutable_data<Index>();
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
