#include "ops/boxes/cuda/boxes.cuh"

namespace pointkit::cuda {
namespace {

void solve_boxes(const Gpu& gpu, const Boxes& boxes, const std::uint32_t* order,
                 const SolvedBoxes::Arrays& out) {
  const BoxRows rows(boxes);
  for_each(gpu, boxes.count(), [=] __device__(std::int64_t i) {
    const SolvedBox box = rows[order != nullptr ? order[i] : i];
    out.boxes[i] = box;
    out.bounds[i] = geometry::bounds_of(box);
  });
}

}  // namespace

SolvedBoxes::SolvedBoxes(const Gpu& gpu, const Boxes& boxes, const std::uint32_t* order)
    : boxes_(gpu, boxes.count()), bounds_(gpu, boxes.count()) {
  solve_boxes(gpu, boxes, order, arrays());
}

}  // namespace pointkit::cuda
