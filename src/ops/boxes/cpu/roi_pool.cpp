#include <algorithm>
#include <cstring>

#include "core/dispatch.h"
#include "engines/scatter/cpu/reducer.h"
#include "ops/boxes/cpu/hit_finder.h"
#include "runtime/cpu/parallel.h"
#include "runtime/simd/convert.h"

namespace pointkit::cpu {
namespace {

/// Among the cells of the task's boxes.
std::int64_t cell_of(const RoiPooling& job, const HitFinder& finder, const HitFinder::Task& task,
                     const simd::Hit& hit) {
  const geometry::Place<double> point = visit_real(
      finder.points().data.dtype, [&]<class T> { return finder.points().at<T>(hit.row); });
  return hit.box * job.cells.count() + job.cells.of(task.tree->boxes[hit.box], point);
}

/// The points that each cell has taken. A cell without any has no last.
struct CellCensus {
  CellCensus(const RoiPooling& job, const Context& context)
      : sizes(context, job.cell_count()), last_rows(context, job.cell_count()) {}

  Scratch<std::int32_t> sizes;
  Scratch<std::int32_t> last_rows;
};

/// Takes the census, and hands each cell's points to the reducer, if there is one.
void fill_cells(const RoiPooling& job, const Reducer* reducer, const CellCensus& census,
                const Context& context) {
  const HitFinder finder(job.scene, HitFinder::Owning::boxes, context);
  const DType dtype = reducer != nullptr ? reducer->state_dtype() : DType::uint8;
  const std::int64_t cell_bytes = reducer != nullptr ? job.channels() * size_of(dtype) : 0;
  const Scratch<std::byte> memory(context, finder.most_boxes() * job.cells.count() * cell_bytes,
                                  finder.workers());
  finder.for_each_task([&](const HitFinder::Task& task, int worker) {
    const Range cells = {task.boxes.begin * job.cells.count(), task.boxes.end * job.cells.count()};
    const Share share = {{}, cells, {0, job.channels()}};
    const Target state = {memory.data(worker), dtype};
    std::int32_t* sizes = census.sizes.data() + cells.begin;
    std::fill_n(sizes, cells.size(), 0);
    std::memset(state.data, 0, cells.size() * cell_bytes);
    simd::Picks picks;
    picks.count = 0;
    const auto flush = [&] {
      if (reducer != nullptr) reducer->add(share, picks, state);
      picks.count = 0;
    };
    finder.for_each_run(task, worker, [&](std::span<simd::Hit> hits) {
      for (const simd::Hit& hit : hits) {
        const std::int64_t cell = cell_of(job, finder, task, hit);
        if (sizes[cell] >= job.max_points) continue;
        ++sizes[cell];
        census.last_rows.data()[cells.begin + cell] = static_cast<std::int32_t>(hit.row);
        picks.entries[picks.count] = hit.row;
        picks.rows[picks.count] = cell;
        if (++picks.count == simd::Picks::kCapacity) flush();
      }
    });
    flush();
    if (reducer != nullptr) reducer->finish(share, state, census.sizes.data());
  });
}

void pick(const ConstView& features, const std::int32_t* winners, const View& y,
          const Context& context) {
  const std::int64_t channels = features.extent(-1);
  visit_width(y.dtype(), [&]<class Word> {
    parallel_for(y.size() / channels, grain_for(channels * kCacheLine), thread_count(context),
                 [&](Range cells, int) {
                   for (auto cell = cells.begin; cell < cells.end; ++cell) {
                     for (std::int64_t c = 0; c < channels; ++c) {
                       const std::int64_t row = winners[cell * channels + c];
                       y.mutable_data<Word>()[cell * channels + c] =
                           row < 0 ? Word{} : features.data<Word>()[row * channels + c];
                     }
                   }
                 });
  });
}

}  // namespace
}  // namespace pointkit::cpu

namespace pointkit::backend {

using namespace cpu;

template <>
void roi_pool<Device::cpu>(const RoiPooling& job, const View& y, const Context& context) {
  const Scratch<std::int32_t> winners(context, job.picked != nullptr ? y.size() : 0);
  if (job.picked != nullptr) std::fill_n(winners.data(), y.size(), -1);
  const Reducer reducer(
      source(job.features), job.channels(), job.reduce, target(y),
      job.picked != nullptr ? std::optional(target(winners.data())) : std::nullopt);
  fill_cells(job, &reducer, CellCensus(job, context), context);
  if (job.picked != nullptr) pick(*job.picked, winners.data(), y, context);
  fill_padding(y, job.scene.box_clouds, 0);
}

// Each point gathers from its cells, in the order of their boxes.
template <>
void roi_pool_grad<Device::cpu>(const RoiPooling& job, const ConstView& grad_y,
                                const View& grad_features, const Context& context) {
  const auto convert = for_active_isa([]<Isa isa> { return &simd::convert_elements<isa>; });
  const std::int64_t channels = job.channels();
  const bool has_winners = is_extreme(job.reduce);
  const CellCensus census(job, context);
  const Scratch<std::int32_t> winners(context, has_winners ? grad_y.size() : 0);
  {
    const Scratch<std::byte> y(context, has_winners ? grad_y.size() * size_of(grad_y.dtype()) : 0);
    const Reducer reducer(source(job.features), channels, job.reduce, {y.data(), grad_y.dtype()},
                          target(winners.data()));
    fill_cells(job, has_winners ? &reducer : nullptr, census, context);
  }

  const HitFinder finder(job.scene, HitFinder::Owning::points, context);
  const Scratch<double> rows(context, 2 * channels, finder.workers());
  fill_padding(grad_features, job.scene.point_clouds, 0);
  finder.for_each_task([&](const HitFinder::Task& task, int worker) {
    double* sums = rows.data(worker);
    double* terms = sums + channels;
    const auto add = [&](const simd::Hit& hit) {
      const std::int64_t cell =
          task.boxes.begin * job.cells.count() + cell_of(job, finder, task, hit);
      const std::int32_t size = census.sizes.data()[cell];
      if (size == 0 || hit.row > census.last_rows.data()[cell]) return;
      convert(source(grad_y) + cell * channels, channels, target(terms));
      if (has_winners) {
        const std::int32_t* won = winners.data() + cell * channels;
        const auto row = static_cast<std::int32_t>(hit.row);
        for (std::int64_t c = 0; c < channels; ++c) sums[c] += won[c] == row ? terms[c] : 0;
      } else {
        const double divisor = job.reduce == Reduce::mean ? size : 1;
        for (std::int64_t c = 0; c < channels; ++c) sums[c] += terms[c] / divisor;
      }
    };
    const Target out = target(grad_features);
    std::memset((out + task.points.begin * channels).data, 0,
                task.points.size() * channels * size_of(out.dtype));
    finder.for_each_run(task, worker, [&](std::span<simd::Hit> hits) {
      for (auto first = hits.begin(); first != hits.end();) {
        const std::int64_t row = first->row;
        const auto end =
            std::find_if(first, hits.end(), [&](const simd::Hit& hit) { return hit.row != row; });
        std::sort(first, end, [](const simd::Hit& a, const simd::Hit& b) { return a.box < b.box; });
        std::fill_n(sums, channels, 0);
        for (; first != end; ++first) add(*first);
        convert(source<double>(sums), channels, out + row * channels);
      }
    });
  });
}

}  // namespace pointkit::backend
