#include <algorithm>
#include <array>
#include <cstring>

#include "core/dispatch.h"
#include "ops/boxes/cpu/box_trees.h"
#include "runtime/cpu/parallel.h"
#include "runtime/simd/convert.h"

namespace pointkit::cpu {
namespace {

/// Pairs that are solved together, and stay in the first-level cache.
constexpr std::int64_t kPairRun = 128;

/// Calls `body(first pair, list)` for runs of the pairs, in parallel.
template <class Body>
void for_each_pair_run(const BoxPairs& pairs, const Context& context, const Body& body) {
  const auto make = for_active_isa([]<Isa isa> { return &simd::make_boxes<isa>; });
  parallel_for(pairs.a.count(), kTaskBoxes, thread_count(context),
               [&](Range range, int /*worker*/) {
                 std::array<simd::SolvedBox, kPairRun> a;
                 std::array<simd::SolvedBox, kPairRun> b;
                 for (auto first = range.begin; first < range.end; first += kPairRun) {
                   const std::int64_t count = smaller(kPairRun, range.end - first);
                   make(source(pairs.a.array) + first * pairs.a.format.columns, pairs.a.format,
                        count, a.data());
                   make(source(pairs.b.array) + first * pairs.b.format.columns, pairs.b.format,
                        count, b.data());
                   body(first, simd::PairList{a.data(), b.data(), count});
                 }
               });
}

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void measure_pairs<Device::cpu>(const BoxPairs& pairs, const View& out, const Context& context) {
  const auto measure = for_active_isa([]<Isa isa> { return &simd::measure_boxes<isa>; });
  const auto round = for_active_isa([]<Isa isa> { return &simd::convert_elements<isa>; });
  for_each_pair_run(pairs, context, [&](std::int64_t first, const simd::PairList& list) {
    std::array<double, kPairRun> results;
    measure(pairs.what, list, results.data());
    round(source<double>(results.data()), list.count, target(out) + first);
  });
}

template <>
void measure_pairs_grad<Device::cpu>(const BoxPairs& pairs, const ConstView& grad,
                                     const View& grad_a, const View& grad_b,
                                     const Context& context) {
  const auto kernel = for_active_isa([]<Isa isa> { return &simd::differentiate_boxes<isa>; });
  const auto convert = for_active_isa([]<Isa isa> { return &simd::convert_elements<isa>; });
  for_each_pair_run(pairs, context, [&](std::int64_t first, const simd::PairList& list) {
    std::array<double, kPairRun> weights;
    std::array<double, kPairRun * geometry::kParameters> rows;
    convert(source(grad) + first, list.count, target(weights.data()));
    const auto write = [&](const simd::PairList& ordered, geometry::BoxFormat format,
                           const View& out) {
      kernel(pairs.what, ordered, weights.data(), format, rows.data());
      convert(source<double>(rows.data()), list.count * format.columns,
              target(out) + first * format.columns);
    };
    write({list.b, list.a, list.count}, pairs.a.format, grad_a);
    write(list, pairs.b.format, grad_b);
  });
}

template <>
void measure_all_pairs<Device::cpu>(const BoxPairs& pairs, const View& out,
                                    const Context& context) {
  const auto find = for_active_isa([]<Isa isa> { return &simd::find_boxes<isa>; });
  const auto measure = for_active_isa([]<Isa isa> { return &simd::measure_boxes<isa>; });
  const std::int64_t height = out.extent(-2);
  const std::int64_t width = out.extent(-1);
  const SolvedBoxes a(pairs.a, context);
  const SolvedBoxes b(pairs.b, context);
  std::vector<Segment> clouds(pairs.b.count() / width);
  std::vector<std::vector<std::int64_t>> not_finite(clouds.size());
  for (std::int64_t cloud = 0; cloud < std::ssize(clouds); ++cloud) {
    clouds[cloud].rows = {cloud * width, (cloud + 1) * width};
    for (std::int64_t box = 0; box < width; ++box) {
      if (!is_finite(b.data()[cloud * width + box])) not_finite[cloud].push_back(box);
    }
  }
  const BoxTrees trees(b.data(), clouds, context);

  const int threads = thread_count(context);
  constexpr std::int64_t kWalkBytes = 1024;  // what a walk costs, as bytes written
  const std::int64_t grain = grain_for(kWalkBytes + width * size_of(out.dtype()));
  const int workers = worker_count(pairs.a.count(), grain, threads);
  const Scratch<std::int32_t> partners(context, width, workers);
  const Scratch<double> results(context, width + simd::kMostPairsAtOnce, workers);
  parallel_for(pairs.a.count(), grain, threads, [&](Range rows, int worker) {
    std::int32_t* near = partners.data(worker);
    double* found = results.data(worker);
    visit_real(out.dtype(), [&]<class T> {
      constexpr auto kLost = static_cast<T>(geometry::kNotANumber);
      for (auto row = rows.begin; row < rows.end; ++row) {
        const simd::SolvedBox& box = a.data()[row];
        const simd::BoxTree& tree = trees[row / height];
        T* to = out.mutable_data<T>() + row * width;
        std::memset(to, 0, width * sizeof(T));
        const std::int64_t count = find(tree, geometry::bounds_of(box), near);
        measure(pairs.what, {&box, tree.boxes, count, near}, found);
        for (std::int64_t i = 0; i < count; ++i) to[near[i]] = static_cast<T>(found[i]);
        for (const std::int64_t column : not_finite[row / height]) to[column] = kLost;
        if (!is_finite(box)) std::fill_n(to, width, kLost);
      }
    });
  });
}

}  // namespace pointkit::backend
