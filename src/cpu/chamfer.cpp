#include "cpu/chamfer.h"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "common/dispatch.h"
#include "cpu/converted.h"
#include "cpu/parallel.h"
#include "cpu/simd/nearest.h"
#include "cpu/spatial_index.h"

namespace pointkit::cpu {
namespace {

// Points in a task: about 50 microseconds of building and searching.
constexpr std::int64_t kTaskPoints = 1024;

class PairSearch {
 public:
  PairSearch(Source x, Source y, std::int64_t dims, const Neighbours& of_x,
             const std::optional<Neighbours>& of_y)
      : points_{x, y}, dims_(dims), out_{&of_x, of_y ? &*of_y : nullptr} {}

  [[nodiscard]] std::int64_t bytes(const Segment& pair) const {
    const DType dtype = points_[0].dtype;
    return index_bytes(dtype, dims_, pair.entries.size()) +
           index_bytes(dtype, dims_, pair.rows.size());
  }

  // Each cloud's index serves twice: it is searched, and it groups the queries into the other.
  void run(const Segment& pair, std::byte* memory, int threads) const {
    const std::array<Range, 2> rows = {pair.entries, pair.rows};
    const auto cloud = [&](int side) {
      return Cloud{points_[side] + rows[side].begin * dims_, rows[side].size()};
    };
    const auto indices = build_indices({cloud(0), cloud(1)}, dims_, memory, threads);
    std::array<std::int64_t, 3> first_block = {};
    for (int side = 0; side < 2; ++side) {
      first_block[side + 1] = first_block[side];
      if (out_[side] == nullptr) continue;
      first_block[side + 1] += indices[side].block_count();
      if (indices[side].size < rows[side].size()) {
        // The search then overwrites the results of the finite points.
        fill_without_neighbour(*out_[side], rows[side], std::numeric_limits<double>::quiet_NaN());
      }
    }
    parallel_for(first_block[2], kTaskPoints / kBlockSize / 4, threads, [&](Range range, int) {
      for (int side = 0; side < 2; ++side) {
        const Range blocks = {larger(range.begin - first_block[side], 0),
                              smaller(range.end, first_block[side + 1]) - first_block[side]};
        if (blocks.size() <= 0) continue;
        find_nearest_(indices[1 - side], indices[side], blocks,
                      target(out_[side]->distances) + rows[side].begin,
                      target(out_[side]->indices) + rows[side].begin);
      }
    });
  }

 private:
  std::array<Source, 2> points_;
  std::int64_t dims_;
  std::array<const Neighbours*, 2> out_;
  decltype(&simd::find_nearest<Isa::baseline>) find_nearest_ =
      for_active_isa([]<Isa isa> { return &simd::find_nearest<isa>; });
};

}  // namespace

void fill_without_neighbour(const Neighbours& out, Range rows, double distance) {
  visit_real(out.distances.dtype(), [&]<class T> {
    std::fill_n(out.distances.mutable_data<T>() + rows.begin, rows.size(),
                static_cast<T>(distance));
  });
  visit_index(out.indices.dtype(), [&]<class Index> {
    std::fill_n(out.indices.mutable_data<Index>() + rows.begin, rows.size(), -1);
  });
}

void chamfer_distance(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                      const Neighbours& of_x, const std::optional<Neighbours>& of_y,
                      const Context& context) {
  const Converted real_x(x, of_x.distances.dtype(), context);
  const Converted real_y(y, of_x.distances.dtype(), context);
  const PairSearch search(real_x.elements(), real_y.elements(), pairs.dims, of_x, of_y);
  const int threads = thread_count(context);

  // A pair is searched fastest by one thread, in its own cache. All threads join in only for a pair
  // that is too large a part of the batch to balance that way.
  const auto size = [](const Segment& pair) { return pair.entries.size() + pair.rows.size(); };
  std::int64_t total = 1;
  for (const Segment& pair : pairs.x_to_y) total += size(pair);
  const std::int64_t large = std::max(2 * kTaskPoints, total / threads / 2);
  std::vector<Segment> small_pairs;
  std::int64_t small_total = 1;
  std::int64_t small_bytes = 0;
  for (const Segment& pair : pairs.x_to_y) {
    if (size(pair) > large) {
      search.run(pair, Scratch<std::byte>(context, search.bytes(pair)).data(), threads);
    } else {
      small_pairs.push_back(pair);
      small_total += size(pair);
      small_bytes = std::max(small_bytes, search.bytes(pair));
    }
  }
  const std::int64_t count = std::ssize(small_pairs);
  const std::int64_t grain = larger(count * kTaskPoints / small_total, 1);
  const Scratch<std::byte> memory(context, small_bytes, worker_count(count, grain, threads));
  parallel_for(count, grain, threads, [&](Range range, int worker) {
    for (auto i = range.begin; i < range.end; ++i)
      search.run(small_pairs[i], memory.data(worker), 1);
  });

  const auto fill_padding = [](std::span<const Segment> clouds, const Neighbours& out) {
    for_each_padding(clouds, out.indices.size(),
                     [&](Range rows) { fill_without_neighbour(out, rows, 0); });
  };
  fill_padding(pairs.x_to_y, of_x);
  if (of_y) fill_padding(pairs.y_to_x, *of_y);
}

}  // namespace pointkit::cpu
