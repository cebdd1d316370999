#include "core/reduce.h"
#include "ops/boxes/cuda/boxes.cuh"

// A warp owns a box and takes its points in order, a channel a lane. Sorting pairs of a point and a
// cell instead would wait for their number, which can reach that of points times boxes.
namespace pointkit::cuda {
namespace {

/// What the cells hold. But for `sizes`, it is undefined in one that has no point.
struct CellState {
  Scene scene;
  geometry::Cells cells;
  Reduce reduce;
  std::int64_t channels;
  std::int32_t* sizes;
  std::int32_t* last_rows;
  double* values;
  std::int32_t* winners;
};

struct FillCells : CellState {
  Floats<double> features;
  std::int64_t max_points;

  __device__ void operator()(std::int64_t box) const {
    const std::int64_t first_cell = box * cells.count();
    for (std::int64_t i = lane(); i < cells.count(); i += kWarpSize) sizes[first_cell + i] = 0;
    __syncwarp();
    scene.for_points_in(box, [&](std::int64_t first, unsigned lanes) {
      const bool is_inside = (lanes >> lane() & 1U) != 0;
      const std::int64_t own =
          is_inside ? cells.of(scene.boxes[box], scene.point(first + lane())) : 0;
      for (; lanes != 0; lanes &= lanes - 1)
        take(first + lowest_bit(lanes), first_cell + from_lane(own, lowest_bit(lanes)));
    });
  }

  __device__ void take(std::int64_t row, std::int64_t cell) const {
    // One lane alone reads and writes a cell's size, so no barrier is needed.
    const std::int32_t size = from_lane(lane() == 0 ? sizes[cell] : 0, 0);
    if (size >= max_points) return;
    if (lane() == 0) {
      sizes[cell] = size + 1;
      last_rows[cell] = static_cast<std::int32_t>(row);
    }
    for (std::int64_t channel = lane(); channel < channels; channel += kWarpSize) {
      const std::int64_t at = cell * channels + channel;
      const double value = features[row * channels + channel];
      if (!is_extreme(reduce)) {
        values[at] = (size == 0 ? 0 : values[at]) + value;
      } else if (size == 0 || !stays_best(values[at], value, reduce == Reduce::max)) {
        values[at] = value;
        winners[at] = static_cast<std::int32_t>(row);
      }
    }
  }
};

class FilledCells {
 public:
  FilledCells(const Gpu& gpu, const RoiPooling& job)
      : scene_(gpu, job.scene),
        numbers_(gpu, number_count(job)),
        values_(gpu, job.cell_count() * job.channels()),
        state_{*scene_,         job.cells,
               job.reduce,      job.channels(),
               numbers_.data(), numbers_.data() + job.cell_count(),
               values_.data(),  numbers_.data() + 2 * job.cell_count()} {
    for_each_warp<Registers::many>(gpu, job.scene.boxes.count(), 0,
                                   FillCells{state_, Floats<double>(job.features), job.max_points});
  }

  static std::int64_t bytes(const RoiPooling& job) {
    return DeviceScene::bytes(job.scene) + number_count(job) * size_of(DType::int32) +
           job.cell_count() * job.channels() * size_of(DType::float64);
  }
  [[nodiscard]] const CellState& state() const { return state_; }

 private:
  static std::int64_t number_count(const RoiPooling& job) {
    return job.cell_count() * (2 + (is_extreme(job.reduce) ? job.channels() : 0));
  }

  DeviceScene scene_;
  Buffer<std::int32_t> numbers_;
  Buffer<double> values_;
  CellState state_;
};

/// A warp for each point and 32 channels.
struct GatherFromCells : CellState {
  Floats<double> grad_y;
  Floats<double> grad_features;
  Divisor parts;

  __device__ void operator()(std::int64_t row) const {
    const std::int64_t channel = parts.peel(row) * kWarpSize + lane();
    const Range boxes = scene.boxes_of(row);
    const geometry::Place<double> point = scene.point(row);
    double sum = 0;
    for (auto first = boxes.begin; first < boxes.end; first += kWarpSize) {
      unsigned lanes = __ballot_sync(
          kAllLanes, first + lane() < boxes.end && scene.holds(first + lane(), point));
      for (; lanes != 0 && channel < channels; lanes &= lanes - 1) {
        const std::int64_t box = first + lowest_bit(lanes);
        const std::int64_t cell = box * cells.count() + cells.of(scene.boxes[box], point);
        const std::int64_t at = cell * channels + channel;
        if (sizes[cell] == 0 || row > last_rows[cell]) continue;
        if (is_extreme(reduce) && winners[at] != row) continue;
        sum += reduce == Reduce::mean ? grad_y[at] / sizes[cell] : grad_y[at];
      }
    }
    if (channel < channels) grad_features.set(row * channels + channel, sum);
  }
};

}  // namespace
}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void roi_pool<Device::cuda>(const RoiPooling& job, const View& y, const Context& context) {
  const Gpu gpu(y.device(), context, FilledCells::bytes(job));
  const FilledCells filled(gpu, job);
  const std::int32_t* sizes = filled.state().sizes;
  const double* values = filled.state().values;
  const Divisor channels(job.channels());
  const bool averages = job.reduce == Reduce::mean;
  const Floats<double> out(y);
  const std::int32_t* winners = job.picked != nullptr ? filled.state().winners : nullptr;
  const Floats<double> picked(job.picked != nullptr ? *job.picked : job.features);
  for_each(gpu, y.size(), [=] __device__(std::int64_t i) {
    std::int64_t cell = i;
    const std::int64_t channel = channels.peel(cell);
    const std::int32_t size = sizes[cell];
    if (size == 0) return out.set(i, 0);
    if (winners != nullptr) return out.set(i, picked[winners[i] * channels.value() + channel]);
    out.set(i, averages ? values[i] / size : values[i]);
  });
}

template <>
void roi_pool_grad<Device::cuda>(const RoiPooling& job, const ConstView& grad_y,
                                 const View& grad_features, const Context& context) {
  const Gpu gpu(grad_y.device(), context, FilledCells::bytes(job));
  const FilledCells filled(gpu, job);
  const std::int64_t parts = ceil_div(job.channels(), kWarpSize);
  for_each_warp<Registers::many>(gpu, job.scene.point_clouds.row_count * parts, 0,
                                 GatherFromCells{filled.state(), Floats<double>(grad_y),
                                                 Floats<double>(grad_features), Divisor(parts)});
}

}  // namespace pointkit::backend
