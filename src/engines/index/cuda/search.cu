#include <algorithm>

#include "core/dispatch.h"
#include "engines/index/backend.h"
#include "engines/index/cuda/scan.cuh"
#include "engines/index/cuda/search.cuh"
#include "engines/index/cuda/traversal.cuh"

namespace pointkit::cuda {
namespace {

// Up to here, scanning a whole cloud takes about as long as the launches that would index it.
constexpr std::int64_t kLargestScanned = 1024;
// With more dimensions, boxes on the first three prune too little.
constexpr std::int64_t kMostIndexedDims = 8;

// Doubles take twice the registers.
template <class T>
constexpr Registers kBudget = sizeof(T) == 4 ? Registers::many : Registers::all;

template <class T, class Collector>
void walk(const Gpu& gpu, const Tree<T>& queries, const Tree<T>& tree, Norm norm,
          const Results<T>& results) {
  using Walk = Traversal<T, Collector>;
  for_each_warp<kBudget<T>>(
      gpu, queries.source.clouds.chunk_count(kLevelShift), sizeof(typename Walk::Block),
      [=] __device__(std::int64_t number) {
        const Chunk block = queries.source.clouds.chunk(number, kLevelShift);
        if (block.rows.size() == 0) return;
        const Point<T> query = queries.point(block.rows.begin + lane(), block.rows);
        Collector collector(results, number, is_finite_number(query.at[0]));
        Walk(tree, block.cloud, queries.source, query, queries.levels[0][number], norm, collector)
            .run();
        if (lane() < block.rows.size())
          collector.write(results, queries.source.clouds[block.cloud].begin + query.index);
      });
}

template <class T, class Collector>
void scan(const Gpu& gpu, const Points<T>& queries, const Points<T>& points, Norm norm,
          const Results<T>& results) {
  for_each_warp<kBudget<T>>(gpu, queries.clouds.chunk_count(kLevelShift),
                            sizeof(typename Scan<T, Collector>::Tile),
                            Scan<T, Collector>{queries, points, norm, results});
}

template <class T>
void fill_padding(const Gpu& gpu, const CloudRows& clouds, const Neighbours& out, std::int64_t k,
                  bool is_all) {
  if (!is_all && clouds.form == CloudRows::Form::full) return;
  T* distances = out.distances.mutable_data<T>();
  const Integers indices(out.indices);
  const Divisor slots(k);
  for_each(gpu, out.indices.size(), [=] __device__(std::int64_t slot) {
    if (!is_all && slot / slots < clouds[clouds.cloud_at(slot / slots)].end) return;
    distances[slot] = 0;
    indices.set(slot, -1);
  });
}

template <class T, class Collector>
void search_pairs(const Gpu& gpu, const Points<T>& x, const Points<T>& y, const CloudPairs& pairs,
                  const Results<T>& of_x, const Results<T>* of_y) {
  const Norm norm = pairs.selection.norm;
  if (larger(pairs.x.largest(), pairs.y.largest()) <= kLargestScanned ||
      pairs.dims > kMostIndexedDims) {
    scan<T, Collector>(gpu, x, y, norm, of_x);
    if (of_y != nullptr) scan<T, Collector>(gpu, y, x, norm, *of_y);
    return;
  }
  // An index serves twice: it is searched, and it groups the queries into the other.
  const SpatialIndex<T> x_index(gpu, x, pairs.x.largest());
  const SpatialIndex<T> y_index(gpu, y, pairs.y.largest(), pairs.y_trees);
  walk<T, Collector>(gpu, x_index.tree(), y_index.tree(), norm, of_x);
  if (of_y != nullptr) walk<T, Collector>(gpu, y_index.tree(), x_index.tree(), norm, *of_y);
}

}  // namespace

void search(const Gpu& gpu, const ConstView& x, const ConstView& y, const DevicePairs& pairs,
            const Neighbours& of_x, const Neighbours& of_y, bool both_ways) {
  const Selection& selection = pairs.host.selection;
  visit_real(of_x.distances.dtype(), [&]<class T> {
    const Points<T> x_points(x, pairs.x.rows());
    const Points<T> y_points(y, pairs.y.rows());
    fill_padding<T>(gpu, x_points.clouds, of_x, selection.k, false);
    fill_padding<T>(gpu, y_points.clouds, of_y, selection.k, !both_ways);
    const std::int64_t length = larger(smaller(selection.k, pairs.host.y.largest()), 1);
    const Buffer<Candidate<T>> lists(
        gpu,
        selection.is_nearest() ? 0 : x_points.clouds.chunk_count(kLevelShift) * kWarpSize * length);
    const auto results = [&](const Neighbours& out) {
      return Results<T>{out.distances.mutable_data<T>(),
                        Integers(out.indices),
                        selection.k,
                        static_cast<T>(selection.low),
                        static_cast<T>(selection.high),
                        static_cast<T>(selection.core),
                        selection.by_index,
                        length,
                        lists.data()};
    };
    if (!selection.is_nearest())
      return search_pairs<T, FirstK<T>>(gpu, x_points, y_points, pairs.host, results(of_x),
                                        nullptr);
    const Results<T> y_results = results(of_y);
    search_pairs<T, Nearest<T>>(gpu, x_points, y_points, pairs.host, results(of_x),
                                both_ways ? &y_results : nullptr);
  });
}

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void search<Device::cuda>(const ConstView& x, const ConstView& y, const CloudPairs& pairs,
                          const Neighbours& of_x, const std::optional<Neighbours>& of_y,
                          const Context& context) {
  const Gpu gpu(x.device(), context);
  cuda::search(gpu, x, y, {gpu, pairs}, of_x,
               of_y ? *of_y : ScratchNeighbours(gpu, 0, of_x.distances.dtype()).views(),
               of_y.has_value());
}

template <>
std::shared_ptr<const void> build_trees<Device::cuda>(const ConstView& points, const Clouds& clouds,
                                                      const Context& context) {
  const Gpu gpu(points.device(), context);
  const DeviceClouds rows(gpu, clouds);
  std::shared_ptr<void> memory;
  visit_real(widened(points.dtype()), [&]<class T> {
    if (points.extent(-1) > kMostIndexedDims) return;
    memory = gpu.allocate_lasting(SpatialIndex<T>::bytes(rows.rows(), clouds.largest()));
    SpatialIndex<T>::build(gpu, {points, rows.rows()}, clouds.largest(), memory.get());
  });
  throw_if_failed(cudaStreamSynchronize(gpu.stream()));
  return memory;
}

}  // namespace pointkit::backend
