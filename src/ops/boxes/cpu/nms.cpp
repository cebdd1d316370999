#include <algorithm>

#include "core/dispatch.h"
#include "engines/sort/cpu/keys.h"
#include "ops/boxes/cpu/box_trees.h"
#include "runtime/cpu/converted.h"
#include "runtime/cpu/interruption.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/prefetch.h"

// Each label's boxes are put under a tree, by rank. A kept box then clips only those of its
// neighbours that are still in the race.
namespace pointkit::cpu {
namespace {

/// Sorts the numbers up to `count` by `key_of`, stably. `groups` gets the ranges of equal keys.
template <class KeyOf>
void order_by(std::int64_t count, const KeyOf& key_of, const Context& context, std::int32_t* order,
              std::vector<Segment>* groups = nullptr) {
  const Scratch<std::uint64_t> memory(context, count);
  for (std::int64_t i = 0; i < count; ++i) memory.data()[i] = key_of(i);
  const SortedKeys runs(std::span(memory.data(), count), context);
  const simd::RunArrays sorted = runs.arrays();
  for (std::int64_t i = 0; i < count; ++i) order[i] = static_cast<std::int32_t>(sorted.entry_at(i));
  for (std::int64_t run = 0; groups != nullptr && run < runs.run_count(); ++run)
    groups->push_back({{}, {sorted.starts[run], sorted.starts[run + 1]}});
}

/// Sets `is_out` for each box of each group that a better one suppresses, as far as the first
/// `max_kept` that stay.
void suppress(const Suppression& job, const simd::SolvedBox* boxes, std::span<const Segment> groups,
              bool* is_out, const Context& context) {
  const auto find = for_active_isa([]<Isa isa> { return &simd::find_boxes<isa>; });
  const auto measure = for_active_isa([]<Isa isa> { return &simd::measure_boxes<isa>; });
  const BoxTrees trees(boxes, groups, context);
  const int threads = thread_count(context);
  constexpr std::int64_t kBoxesInTask = 256;
  const std::int64_t grain = ceil_div(kBoxesInTask * std::ssize(groups), job.boxes.count());
  const int workers = worker_count(std::ssize(groups), grain, threads);
  const Scratch<std::int32_t> partners(context, trees.largest(), workers);
  const Scratch<double> results(context, trees.largest() + simd::kMostPairsAtOnce, workers);
  Interruption interruption(context);
  parallel_for(std::ssize(groups), grain, threads, [&](Range range, int worker) {
    std::int32_t* near = partners.data(worker);
    double* ious = results.data(worker);
    for (auto group = range.begin; group < range.end; ++group) {
      const simd::BoxTree& tree = trees[group];
      bool* out = is_out + groups[group].rows.begin;
      std::int64_t kept = 0;
      for (std::int64_t box = 0; box < groups[group].rows.size(); ++box) {
        if (out[box]) continue;
        if (++kept == job.max_kept || interruption.is_requested()) break;
        const std::int64_t found =
            find(tree, geometry::bounds_of(tree.boxes[box], job.threshold), near);
        std::int64_t count = 0;
        for (std::int64_t i = 0; i < found; ++i) {
          const std::int32_t other = near[i];
          near[count] = other;
          count += ((other > box) & !out[other]) ? 1 : 0;
        }
        for (std::int64_t i = 0; i < count; ++i) prefetch(tree.boxes + near[i]);
        measure(geometry::Measure::iou, {tree.boxes + box, tree.boxes, count, near}, ious);
        for (std::int64_t i = 0; i < count; ++i)
          out[near[i]] = Suppression::is_above(ious[i], job.threshold, job.is_float32);
      }
    }
  });
  interruption.throw_if_requested();
}

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
std::int64_t nms<Device::cpu>(const Suppression& job, const Allocate<View>& allocate,
                              const Context& context) {
  const std::int64_t count = job.boxes.count();
  const Scratch<std::int32_t> orders(context, count, 2);
  std::int32_t* ranked = orders.data(0);   // the box of each rank
  std::int32_t* grouped = orders.data(1);  // the ranks, label by label
  const Converted scores(job.scores, widened(job.scores.dtype()), context);
  visit_real(scores.elements().dtype, [&]<class T> {
    const T* values = scores.elements().as<T>();
    order_by(
        count, [&](std::int64_t box) { return Suppression::key_of(values[box]); }, context, ranked);
  });
  std::vector<Segment> groups;
  const auto label_of = [&](std::int64_t rank) {
    if (!job.labels) return std::uint64_t{0};
    return visit_index(job.labels->dtype(), [&]<class Label> {
      return ordinal(job.labels->data<Label>()[ranked[rank]], 0);
    });
  };
  order_by(count, label_of, context, grouped, &groups);

  const Scratch<bool> flags(context, count, 2);
  bool* is_out = flags.data(0);
  std::fill_n(is_out, count, false);
  if (job.threshold < 1) {
    const SolvedBoxes given(job.boxes, context);
    const Scratch<simd::SolvedBox> boxes(context, count);
    for (std::int64_t i = 0; i < count; ++i) boxes.data()[i] = given.data()[ranked[grouped[i]]];
    suppress(job, boxes.data(), groups, is_out, context);
  }
  bool* is_rank_out = flags.data(1);
  for (std::int64_t i = 0; i < count; ++i) is_rank_out[grouped[i]] = is_out[i];
  const std::int64_t kept = smaller(std::count(is_out, is_out + count, false), job.max_kept);
  const View idx = allocate(kept);
  visit_index(idx.dtype(), [&]<class Index> {
    for (std::int64_t rank = 0, done = 0; done < kept; ++rank) {
      if (!is_rank_out[rank]) idx.mutable_data<Index>()[done++] = ranked[rank];
    }
  });
  return kept;
}

}  // namespace pointkit::backend
