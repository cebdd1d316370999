#include "core/dispatch.h"
#include "engines/index/cuda/search.cuh"
#include "ops/gather/backend.h"
#include "ops/gather/cuda/gradients.cuh"

namespace pointkit::cuda {
namespace {

template <class Word, int Size>
void gather_rows(const Gpu& gpu, const Word* rows, const Lookup& lookup, std::int64_t channels,
                 const View& y) {
  const Divisor packs(channels / Size);
  Word* out = y.mutable_data<Word>();
  for_each(gpu, y.size() / Size, [=] __device__(std::int64_t pack) {
    std::int64_t entry = pack;
    const std::int64_t channel = packs.peel(entry) * Size;
    const std::int64_t row = lookup[entry];
    (row < 0 ? Pack<Word, Size>{} : Pack<Word, Size>::load(rows + row * channels + channel))
        .store(out + pack * Size);
  });
}

template <class T>
void write_offsets(const Gpu& gpu, const ConstView& query, const ConstView& points,
                   const Lookup& lookup, T unit, const Groups& groups, const View& grouped) {
  const Floats<T> centres(query);
  const Floats<T> hits(points);
  const Floats<double> out(grouped);
  const Divisor size(groups.size);
  for_each(gpu, groups.count * groups.size, [=] __device__(std::int64_t entry) {
    const std::int64_t dims = groups.first_channel;
    const std::int64_t centre = entry / lookup.slots;
    const std::int64_t row = lookup.or_first(entry);
    for (std::int64_t axis = 0; axis < dims; ++axis) {
      out.set(groups.place(entry, size) + axis * groups.size,
              row < 0 ? 0 : (hits[row * dims + axis] - centres[centre * dims + axis]) / unit);
    }
  });
}

template <class T>
void add_in_place(const Gpu& gpu, const SortedEntries::Arrays& sorted, std::int64_t channels,
                  const Channels<T>& grads, const Channels<T>& out) {
  scatter_add<T>(
      gpu, sorted, channels,
      [=] __device__(std::int64_t entry, std::int64_t /*row*/, std::int64_t channel) -> T {
        return grads(entry, channel);
      },
      [=] __device__(std::int64_t row, std::int64_t channel, T sum) { out.set(row, channel, sum); },
      out.run());
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void group_points<Device::cuda>(const ConstView& features, const ConstView& idx,
                                const Gather& gather, const View& y, const Context& context) {
  const Gpu gpu(features.device(), context,
                table_bytes(gather) + copy_bytes(features, gather.channels_first));
  const DeviceGather on_device(gpu, idx, gather.centres, gather.features, gather.slots);
  if (gather.channels_first) {
    const AsRows rows(gpu, features, planes_of(features, true), true);
    return gather_groups(gpu, rows.view().data(), on_device.lookup, false, Groups::of(gather, 0),
                         target(y));
  }
  visit_width(y.dtype(), [&]<class Word> {
    const bool wide = gather.channels % kPackSize<Word> == 0 &&
                      Pack<Word>::can_start_at(features.data()) &&
                      Pack<Word>::can_start_at(y.data());
    (wide ? gather_rows<Word, kPackSize<Word>>
          : gather_rows<Word, 1>)(gpu, features.data<Word>(), on_device.lookup, gather.channels, y);
  });
}

template <>
void group_points_grad<Device::cuda>(const ConstView& grad_y, const std::optional<Groups>& groups,
                                     const ConstView& idx, const Gather& gather,
                                     const View& grad_features, const Context& context) {
  const bool copies = !stays_in_place(gather);
  const auto planes = planes_of(grad_features, gather.channels_first);
  const Gpu gpu(grad_y.device(), context,
                gradient_bytes(gather, grad_y.dtype()) + copy_bytes(grad_y, copies && groups) +
                    copy_bytes(grad_features, copies && planes));
  const DeviceGather on_device(gpu, idx, gather.centres, gather.features, gather.slots);
  const SortedEntries order(gpu, on_device.lookup, idx.size());
  if (!copies) {
    return visit_real(widened(grad_y.dtype()), [&]<class T> {
      add_in_place<T>(gpu, order.arrays(), gather.channels, {grad_y, groups, gather.channels},
                      {grad_features, planes, gather.channels});
    });
  }
  const AsRows grads(gpu, grad_y, groups, true);
  const AsRows out(gpu, grad_features, planes, false);
  add_rows(gpu, order.arrays(), grads.view().data(), widened(grad_y.dtype()), out.view());
  out.write_back();
}

template <>
void query_and_group<Device::cuda>(const ConstView& query, const ConstView& points,
                                   const std::optional<ConstView>& features,
                                   const CloudPairs& pairs, const Gather& gather, double unit,
                                   const View& grouped, const View& idx, const Context& context) {
  const DType dtype = distance_dtype(query, points);
  const Gpu gpu(query.device(), context,
                search_bytes(pairs, dtype, false) +
                    larger(idx.size() * size_of(dtype),
                           features ? copy_bytes(*features, gather.channels_first) : 0));
  const DevicePairs on_device(gpu, pairs);
  {
    const Buffer<std::byte> distances(gpu, idx.size() * size_of(dtype));
    cuda::search(gpu, query, points, on_device,
                 {View(distances.data(), dtype, idx.shape(), gpu.device()), idx},
                 ScratchNeighbours(gpu, 0, dtype).views(), false);
  }
  const Lookup lookup = {Integers(idx), on_device.x.rows(), on_device.y.rows(),
                         Divisor(gather.slots)};
  const Groups groups = Groups::of(gather, pairs.dims);
  visit_real(dtype, [&]<class T> {
    write_offsets(gpu, query, points, lookup, static_cast<T>(unit), groups, grouped);
  });
  if (!features || gather.channels == 0) return;
  const AsRows rows(gpu, *features, planes_of(*features, gather.channels_first), true);
  gather_groups(gpu, rows.view().data(), lookup, true, groups, target(grouped));
}

}  // namespace pointkit::backend
