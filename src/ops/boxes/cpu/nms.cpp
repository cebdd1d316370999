#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/dispatch.h"
#include "engines/sort/cpu/keys.h"
#include "ops/boxes/cpu/box_trees.h"
#include "ops/boxes/overlap.h"
#include "runtime/cpu/converted.h"
#include "runtime/cpu/interruption.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/prefetch.h"

// Each label's boxes are put under a tree for each class of length. A kept box then clips only
// those of its neighbours that are still in the race, and near enough in size to reach the
// threshold.
namespace pointkit::cpu {
namespace {

/// Sorts the numbers up to `count` by `key_of`, stably. It asks for each key once, in order.
/// `groups` gets the ranges of equal keys.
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

constexpr int kLengthClasses = 64;

double length_of(const simd::SolvedBox& box) { return std::max(box.half_x, box.half_y); }

/// The boxes of each label, sorted by their class of length. Classes are centred on the median
/// length, so that boxes of the usual sizes are all in one.
class SizeClasses {
 public:
  /// @param box_at which of the `given` boxes is at each position of the `groups`
  template <class BoxAt>
  SizeClasses(std::span<const simd::SolvedBox> given, const BoxAt& box_at,
              std::span<const Segment> groups, const Context& context)
      : boxes_(context, std::ssize(given)), rows_(context, std::ssize(given), 2) {
    const std::int64_t count = std::ssize(given);
    std::array<double, 31> lengths;
    for (std::int64_t i = 0; i < std::ssize(lengths); ++i) {
      const simd::SolvedBox& box = given[count * i / std::ssize(lengths)];
      lengths[i] = is_solid(box) ? length_of(box) : 1;
    }
    std::ranges::sort(lengths);
    median_ = lengths[lengths.size() / 2];
    const Scratch<std::uint8_t> own_classes(context, count);
    for (std::int64_t i = 0; i < count; ++i)
      own_classes.data()[i] = static_cast<std::uint8_t>(class_of(length_of(given[i])));
    std::int64_t group = 0;
    std::int32_t* positions = rows_.data(1);
    const auto key_of = [&](std::int64_t position) {
      group += position == groups[group].rows.end ? 1 : 0;
      return group * kLengthClasses + own_classes.data()[box_at(position)];
    };
    order_by(count, key_of, context, positions, &classes_);
    for (std::int64_t row = 0; row < count; ++row) {
      boxes_.data()[row] = given[box_at(positions[row])];
      rows_.data(0)[positions[row]] = static_cast<std::int32_t>(row);
    }
  }

  /// A class spans a factor of four. The bits of a double rise as its logarithm does.
  [[nodiscard]] int class_of(double length) const {
    const std::int64_t steps =
        std::bit_cast<std::int64_t>(std::abs(length)) - std::bit_cast<std::int64_t>(median_);
    const std::int64_t doublings = steps >> (std::numeric_limits<double>::digits - 1);
    return static_cast<int>(std::clamp<std::int64_t>(((doublings + 1) >> 1) + kLengthClasses / 2, 0,
                                                     kLengthClasses - 1));
  }

  [[nodiscard]] const simd::SolvedBox* boxes() const { return boxes_.data(); }
  [[nodiscard]] std::int64_t row_at(std::int64_t position) const { return rows_.data(0)[position]; }
  [[nodiscard]] const std::vector<Segment>& classes() const { return classes_; }

 private:
  Scratch<simd::SolvedBox> boxes_;
  Scratch<std::int32_t> rows_;
  std::vector<Segment> classes_;
  double median_;
};

enum class Fate : std::uint8_t { open, kept, suppressed };

/// Decides the fate of each row of `sorted`, as far as the first `max_kept` of each group that
/// stay.
void suppress(const Suppression& job, const SizeClasses& sorted, std::span<const Segment> groups,
              Fate* fates, const Context& context) {
  const auto find = for_active_isa([]<Isa isa> { return &simd::find_boxes<isa>; });
  const auto measure = for_active_isa([]<Isa isa> { return &simd::measure_boxes<isa>; });
  const simd::SolvedBox* boxes = sorted.boxes();
  const std::span<const Segment> classes = sorted.classes();
  const BoxTrees trees(boxes, classes, context);
  const int threads = thread_count(context);
  constexpr std::int64_t kBoxesInTask = 256;
  const std::int64_t grain = ceil_div(kBoxesInTask * std::ssize(groups), job.boxes.count());
  const int workers = worker_count(std::ssize(groups), grain, threads);
  const Scratch<std::int32_t> partners(context, trees.largest(), workers);
  const Scratch<double> results(context, trees.largest() + simd::kMostPairsAtOnce, workers);
  // An IoU is at most the ratio of the volumes. And a box that covers a share of another has a
  // diagonal, which is below 1.5 of its length, of at least that share of the other's length.
  const double share = job.threshold * 0.999;
  const double length_ratio = share / 1.5;
  const auto clip_neighbours = [&](const simd::SolvedBox& box, std::int64_t tree, int worker) {
    std::int32_t* near = partners.data(worker);
    const simd::SolvedBox* others = trees[tree].boxes;
    Fate* own_fates = fates + classes[tree].rows.begin;
    const std::int64_t found = find(trees[tree], geometry::bounds_of(box, job.threshold), near);
    std::int64_t open = 0;
    for (std::int64_t i = 0; i < found; ++i) {
      near[open] = near[i];
      open += own_fates[near[i]] == Fate::open ? 1 : 0;
    }
    for (std::int64_t i = 0; i < open; ++i) prefetch(others + near[i]);
    const double volume = volume_of(box);
    std::int64_t count = 0;
    for (std::int64_t i = 0; i < open; ++i) {
      const double other = volume_of(others[near[i]]);
      near[count] = near[i];
      count += ((other < volume * share) | (volume < other * share)) ? 0 : 1;
    }
    measure(geometry::Measure::iou, {&box, others, count, near}, results.data(worker));
    for (std::int64_t i = 0; i < count; ++i) {
      const bool is_above =
          Suppression::is_above(results.data(worker)[i], job.threshold, job.is_float32);
      own_fates[near[i]] = is_above ? Fate::suppressed : Fate::open;
    }
  };
  Interruption interruption(context);
  parallel_for(std::ssize(groups), grain, threads, [&](Range range, int worker) {
    for (auto group = range.begin; group < range.end; ++group) {
      const Range rows = groups[group].rows;
      const auto first_tree =
          std::ranges::partition_point(
              classes, [&](const Segment& each) { return each.rows.begin < rows.begin; }) -
          classes.begin();
      std::int64_t kept = 0;
      for (auto position = rows.begin; position < rows.end; ++position) {
        const std::int64_t row = sorted.row_at(position);
        if (fates[row] != Fate::open) continue;
        fates[row] = Fate::kept;
        if (++kept == job.max_kept || interruption.is_requested()) break;
        if (!is_solid(boxes[row])) continue;
        const int least = sorted.class_of(length_of(boxes[row]) * length_ratio);
        const int most = length_ratio > 0 ? sorted.class_of(length_of(boxes[row]) / length_ratio)
                                          : kLengthClasses;
        for (auto tree = first_tree;
             tree < std::ssize(classes) && classes[tree].rows.begin < rows.end; ++tree) {
          const int own = sorted.class_of(length_of(*trees[tree].boxes));
          if (own >= least && own <= most) clip_neighbours(boxes[row], tree, worker);
        }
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

  const Scratch<bool> flags(context, count);
  bool* is_rank_out = flags.data();
  std::fill_n(is_rank_out, count, false);
  if (job.threshold < 1 && count > 0) {
    const SolvedBoxes given(job.boxes, context);
    const auto box_at = [&](std::int64_t position) { return ranked[grouped[position]]; };
    const SizeClasses sorted(std::span(given.data(), count), box_at, groups, context);
    const Scratch<Fate> fates(context, count);
    std::fill_n(fates.data(), count, Fate::open);
    suppress(job, sorted, groups, fates.data(), context);
    for (std::int64_t i = 0; i < count; ++i)
      is_rank_out[grouped[i]] = fates.data()[sorted.row_at(i)] == Fate::suppressed;
  }
  const std::int64_t kept =
      smaller(std::count(is_rank_out, is_rank_out + count, false), job.max_kept);
  const View idx = allocate(kept);
  visit_index(idx.dtype(), [&]<class Index> {
    for (std::int64_t rank = 0, done = 0; done < kept; ++rank) {
      if (!is_rank_out[rank]) idx.mutable_data<Index>()[done++] = ranked[rank];
    }
  });
  return kept;
}

}  // namespace pointkit::backend
