#include <algorithm>
#include <optional>
#include <vector>

#include "core/dispatch.h"
#include "engines/sort/cpu/keys.h"
#include "ops/conv/backend.h"
#include "ops/conv/simd/kernel_map.h"
#include "runtime/cpu/parallel.h"

namespace pointkit::cpu {
namespace {

/// Sites in the order of their keys, equal ones too.
class OrderedSites {
 public:
  OrderedSites(const ConstView& coords, const KeyForm& form, const Context& context)
      : count_(coords.extent(0)),
        keys_(context, count_ + simd::SortedSites::kSpare),
        rows_(context, count_ + simd::SortedSites::kSpare) {
    const Scratch<std::uint64_t> unsorted(context, count_);
    visit_index(coords.dtype(), [&]<class Cell> {
      for (std::int64_t row = 0; row < count_; ++row)
        unsorted.data()[row] = form.of(coords.data<Cell>(), row);
    });
    const auto take = [&](const auto& row_at) {
      for (std::int64_t i = 0; i < count_; ++i) {
        rows_.data()[i] = static_cast<std::int32_t>(row_at(i));
        keys_.data()[i] = static_cast<std::int64_t>(unsorted.data()[row_at(i)]);
      }
    };
    if (std::is_sorted(unsorted.data(), unsorted.data() + count_)) {
      take([](std::int64_t i) { return i; });
    } else {
      const SortedKeys runs(std::span(unsorted.data(), count_), context);
      take([sorted = runs.arrays()](std::int64_t i) { return sorted.entry_at(i); });
    }
    close();
  }

  [[nodiscard]] bool has_equal_sites() const {
    return std::adjacent_find(keys_.data(), keys_.data() + count_) != keys_.data() + count_;
  }

  void keep_first_of_equal_sites() {
    std::int64_t kept = 0;
    for (std::int64_t i = 0; i < count_; ++i) {
      if (kept > 0 && keys_.data()[i] == keys_.data()[kept - 1]) continue;
      keys_.data()[kept] = keys_.data()[i];
      rows_.data()[kept++] = rows_.data()[i];
    }
    count_ = kept;
    close();
  }

  [[nodiscard]] simd::SortedSites sites() const { return {keys_.data(), rows_.data(), count_}; }

 private:
  void close() {
    std::fill_n(keys_.data() + count_, simd::SortedSites::kSpare, INT64_MAX);
    std::fill_n(rows_.data() + count_, simd::SortedSites::kSpare, 0);
  }

  std::int64_t count_;
  Scratch<std::int64_t> keys_;
  Scratch<std::int32_t> rows_;
};

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void look_up_sites<Device::cpu>(const ConstView& inputs, const ConstView& outputs,
                                const SiteLookup& lookup, const KernelMapOutputs& out,
                                const Context& context) {
  OrderedSites table(inputs, lookup.inputs, context);
  const bool has_twins = table.has_equal_sites();
  if (has_twins) table.keep_first_of_equal_sites();
  const simd::SortedSites known = table.sites();

  const std::int64_t volume = lookup.kernel.volume;
  const KernelAxis& last = lookup.kernel.axes[lookup.kernel.columns - 1];
  const std::int64_t length = last.dilation == 1 ? last.size : 1;
  std::vector<std::int64_t> offsets(volume / length);
  // A submanifold's outputs are its inputs, whose keys differ by a constant.
  std::optional<OrderedSites> own;
  if (!lookup.is_submanifold || has_twins) own.emplace(outputs, lookup.outputs, context);
  const simd::SortedSites wanted = own ? own->sites() : known;
  const std::uint64_t shift = own ? 0 : lookup.outputs.base - lookup.inputs.base;
  for (std::int64_t line = 0; line < std::ssize(offsets); ++line)
    offsets[line] = static_cast<std::int64_t>(lookup.offset(line * length) + shift);
  const simd::KernelLines lines = {offsets.data(), std::ssize(offsets), length,
                                   lookup.kernel.transposed};

  const auto merge = for_active_isa([]<Isa isa> { return &simd::merge_lines<isa>; });
  const int threads = thread_count(context);
  const std::int64_t grain = grain_for(volume * size_of(DType::int64));
  const Scratch<std::int64_t> cursors(context, lines.count,
                                      worker_count(wanted.count, grain, threads));
  parallel_for(wanted.count, grain, threads, [&](Range part, int worker) {
    for (std::int64_t line = 0; line < lines.count; ++line) {
      const std::int64_t first = wanted.keys[part.begin] + offsets[line];
      cursors.data(worker)[line] =
          std::lower_bound(known.keys, known.keys + known.count, first) - known.keys;
    }
    merge(known, wanted, part, lines, cursors.data(worker), target(out.idx));
  });
  visit_index(out.idx.dtype(), [&]<class Index> {
    for (std::int64_t row = 0; lookup.is_submanifold && has_twins && row < wanted.count; ++row)
      out.idx.mutable_data<Index>()[row * volume + volume / 2] = static_cast<Index>(row);
    visit_index(outputs.dtype(), [&]<class Cell> {
      std::copy_n(outputs.data<Cell>(), outputs.size(), out.coords.mutable_data<Index>());
    });
  });
}

}  // namespace pointkit::backend
