#include "ops/boxes/cuda/boxes.cuh"

namespace pointkit::backend {

using namespace cuda;

template <>
void first_boxes<Device::cuda>(const BoxesAndPoints& scene, const View& idx,
                               const Context& context) {
  const Gpu gpu(idx.device(), context, DeviceScene::bytes(scene));
  const DeviceScene memory(gpu, scene);
  const Scene seen = *memory;
  const Integers out(idx);
  for_each(gpu, idx.size(), [=] __device__(std::int64_t row) {
    const Range boxes = seen.boxes_of(row);
    const geometry::Place<double> point = seen.point(row);
    std::int64_t box = boxes.begin;
    while (box < boxes.end && !seen.holds(box, point)) ++box;
    out.set(row, box < boxes.end ? box - boxes.begin : -1);
  });
}

template <>
void mask_boxes<Device::cuda>(const BoxesAndPoints& scene, const View& mask,
                              const Context& context) {
  const Gpu gpu(mask.device(), context, DeviceScene::bytes(scene));
  const DeviceScene memory(gpu, scene);
  const Scene seen = *memory;
  const Divisor width(mask.extent(-1));
  auto* flags = mask.mutable_data<std::uint8_t>();
  for_each(gpu, mask.size(), [=] __device__(std::int64_t item) {
    std::int64_t row = item;
    const std::int64_t box = width.peel(row);
    const Range boxes = seen.boxes_of(row);
    flags[item] = box < boxes.size() && seen.holds(boxes.begin + box, seen.point(row)) ? 1 : 0;
  });
}

template <>
void box_query<Device::cuda>(const BoxesAndPoints& scene, const View& idx, const View& num_points,
                             const Context& context) {
  const Gpu gpu(idx.device(), context, DeviceScene::bytes(scene));
  const DeviceScene memory(gpu, scene);
  const Scene seen = *memory;
  const Integers slots(idx);
  const Integers counts(num_points);
  const std::int64_t k = idx.extent(-1);
  for_each_warp<Registers::many>(gpu, num_points.size(), 0, [=] __device__(std::int64_t box) {
    const std::int64_t first_point = seen.points_of(box).begin;
    std::int64_t count = 0;
    seen.for_points_in(box, [&](std::int64_t first, unsigned lanes) {
      const std::int64_t slot = count + rank_among(lanes);
      if ((lanes >> lane() & 1U) != 0 && slot < k)
        slots.set(box * k + slot, first + lane() - first_point);
      count += __popc(lanes);
    });
    for (auto slot = count + lane(); slot < k; slot += kWarpSize) slots.set(box * k + slot, -1);
    if (lane() == 0) counts.set(box, count);
  });
}

}  // namespace pointkit::backend
