#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/dispatch.h"
#include "engines/index/cpu/search.h"
#include "ops/search/backend.h"
#include "ops/search/chamfer_terms.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/scratch.h"

namespace pointkit::cpu {
namespace {

class ScratchNeighbours {
 public:
  ScratchNeighbours(std::int64_t rows, DType dtype, const Context& context)
      : distances_(context, rows * size_of(dtype)),
        indices_(context, rows),
        views_{View(distances_.data(), dtype, {rows}), view(indices_.data(), {rows})} {}

  [[nodiscard]] const Neighbours& views() const { return views_; }

 private:
  Scratch<std::byte> distances_;
  Scratch<std::int32_t> indices_;
  Neighbours views_;
};

// Adds in a fixed number of interleaved sums, which the compiler can keep in vectors.
template <class T, class Term>
double mean_of(const T* distances, std::int64_t count, const Term& term) {
  constexpr int kSums = 8;
  std::array<double, kSums> sums = {};
  std::int64_t i = 0;
  for (; i + kSums <= count; i += kSums) {
    for (int lane = 0; lane < kSums; ++lane) sums[lane] += term(distances[i + lane]);
  }
  for (; i < count; ++i) sums[i % kSums] += term(distances[i]);
  return std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(count);
}

double mean_distance(const View& distances, Range rows, bool squared) {
  return visit_real(distances.dtype(), [&]<class T> {
    const T* first = distances.data<T>() + rows.begin;
    return squared ? mean_of(first, rows.size(), [](double value) { return value; })
                   : mean_of(first, rows.size(), [](double value) { return std::sqrt(value); });
  });
}

void search_and_reduce(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                       const ChamferLossOptions& options, const Neighbours& of_x,
                       const std::optional<Neighbours>& of_y, const View& loss,
                       const Context& context) {
  backend::search<Device::cpu>(x, y, pairs, of_x, of_y, context);
  const std::int64_t count = std::ssize(pairs.x_to_y);
  std::vector<double> losses(count);
  const std::int64_t grain = grain_for((x.size() + y.size()) / larger(count, 1));
  parallel_for(count, grain, thread_count(context), [&](Range range, int /*worker*/) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const Segment& pair = pairs.x_to_y[i];
      if (!has_both_sides(pair)) continue;
      losses[i] = mean_distance(of_x.distances, pair.entries, options.squared);
      if (of_y) losses[i] += mean_distance(of_y->distances, pair.rows, options.squared);
    }
  });
  if (options.reduction != BatchReduction::none) {
    losses = {std::accumulate(losses.begin(), losses.end(), 0.0)};
  }
  const double divisor = loss_divisor(options, count_with_both_sides(pairs.x_to_y));
  visit_real(loss.dtype(), [&]<class T> {
    std::ranges::transform(losses, loss.mutable_data<T>(),
                           [&](double value) { return static_cast<T>(value / divisor); });
  });
}

}  // namespace

}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void chamfer_loss<Device::cpu>(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                               const ChamferLossOptions& options, const View& loss,
                               const ChamferMatches* matches, const Context& context) {
  const bool both_ways = options.directions != Directions::x_to_y;
  const auto run = [&](const Neighbours& of_x, const Neighbours& of_y) {
    search_and_reduce(x, y, pairs, options, of_x, both_ways ? std::optional(of_y) : std::nullopt,
                      loss, context);
    if (!both_ways) fill_without_neighbour(of_y, {0, of_y.indices.size()}, 0);
  };
  if (matches != nullptr)
    return run({matches->dist1, matches->idx1}, {matches->dist2, matches->idx2});
  run(ScratchNeighbours(x.size() / pairs.dims, loss.dtype(), context).views(),
      ScratchNeighbours(both_ways ? y.size() / pairs.dims : 0, loss.dtype(), context).views());
}

}  // namespace pointkit::backend
