#include "common/dispatch.h"
#include "cuda/group_tiles.cuh"
#include "cuda/scatter_add.cuh"
#include "cuda/stack_group_points.h"

namespace pointkit::cuda {
namespace {

template <class Body>
void visit_width(DType dtype, const Body& body) {
  visit_dtype<std::uint32_t, std::uint16_t, std::uint64_t>(unsigned_like(dtype), body);
}

template <class Word>
void gather(const Gpu& gpu, const Word* features, const Lookup& lookup, const View& y) {
  const GroupTiles<Word> tiles(y, features);
  Word* groups = y.mutable_data<Word>();
  for_each_block(gpu, tiles.count(), sizeof(typename GroupTiles<Word>::Shared),
                 [=] __device__(std::int64_t tile) {
                   const auto corner = tiles.corner(tile);
                   tiles.find_rows(corner, [&](std::int64_t entry) { return lookup[entry]; });
                   __syncthreads();
                   tiles.move_rows(corner, features);
                   __syncthreads();
                   tiles.move_groups(corner, groups);
                 });
}

template <class Word>
void to_rows(const Gpu& gpu, const ConstView& grad_y, Word* rows) {
  const GroupTiles<Word> tiles(grad_y, rows);
  const Word* groups = grad_y.data<Word>();
  for_each_block(gpu, tiles.count(), sizeof(typename GroupTiles<Word>::Shared),
                 [=] __device__(std::int64_t tile) {
                   const auto corner = tiles.corner(tile);
                   tiles.find_rows(corner, [](std::int64_t entry) { return entry; });
                   tiles.move_groups(corner, groups);
                   __syncthreads();
                   tiles.move_rows(corner, rows);
                 });
}

}  // namespace

void stack_group_points(const ConstView& features, const Clouds& feature_clouds,
                        const ConstView& indices, const Clouds& centre_clouds, const View& y,
                        const Context& context) {
  const Gpu gpu(features.device(), context);
  const DeviceClouds centres(gpu, centre_clouds);
  const DeviceClouds rows(gpu, feature_clouds);
  const Lookup lookup = {Integers(indices), centres.rows(), rows.rows(),
                         Divisor(indices.extent(1))};
  visit_width(y.dtype(), [&]<class Word> { gather(gpu, features.data<Word>(), lookup, y); });
}

void stack_group_points_grad(const ConstView& grad_y, const Clouds& feature_clouds,
                             const ConstView& indices, const Clouds& centre_clouds,
                             const View& grad_features, const Context& context) {
  const Gpu gpu(grad_y.device(), context);
  const DeviceClouds centres(gpu, centre_clouds);
  const DeviceClouds rows(gpu, feature_clouds);
  const SortedEntries order(
      gpu, {Integers(indices), centres.rows(), rows.rows(), Divisor(indices.extent(1))},
      indices.size());

  // Reading one entry's channels in place would fetch a whole sector of memory for each.
  const bool transposes = grad_y.size() > 0 && grad_y.extent(1) > 1 && grad_y.extent(2) > 1;
  const Buffer<std::byte> transposed(gpu, transposes ? grad_y.size() * size_of(grad_y.dtype()) : 0);
  if (transposes) {
    visit_width(grad_y.dtype(), [&]<class Word> {
      to_rows(gpu, grad_y, reinterpret_cast<Word*>(transposed.data()));
    });
  }
  add_rows(gpu, order.arrays(), transposes ? transposed.data() : grad_y.data(),
           widened(grad_y.dtype()), grad_features);
}

}  // namespace pointkit::cuda
