#include <cmath>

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

void gather_bytes(const Gpu& gpu, const ConstView& features, const Lookup& lookup,
                  const Gather& gather, const View& y) {
  const auto from = RowLayout::of(features, gather);
  const auto to = RowLayout::of(y, gather);
  const Divisor channels(gather.channels);
  const auto* all = static_cast<const std::uint8_t*>(features.data());
  auto* out = static_cast<std::uint8_t*>(y.mutable_data());
  for_each(gpu, y.size(), [=] __device__(std::int64_t entry) {
    const std::int64_t channel = channels.peel(entry);
    const std::int64_t row = lookup[entry];
    out[to.start(entry) + channel * to.plane] =
        row < 0 ? 0 : all[from.start(row) + channel * from.plane];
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

/// The scratch of add_channels, and of the order that it takes.
std::int64_t channel_bytes(const ConstView& grad_y, bool has_groups, const Gather& gather,
                           const std::optional<View>& grad_features) {
  const bool copies = grad_features && !stays_in_place(gather);
  return gradient_bytes(gather, grad_y.dtype()) + copy_bytes(grad_y, copies && has_groups) +
         (copies ? copy_bytes(*grad_features, gather.channels_first) : 0);
}

void add_channels(const Gpu& gpu, const SortedEntries& order, const ConstView& grad_y,
                  const std::optional<Groups>& groups, const Gather& gather,
                  const View& grad_features) {
  const auto planes = planes_of(grad_features, gather.channels_first);
  if (stays_in_place(gather)) {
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

/// Fills the spare slots of a short ball with its first hit.
void repeat_first_hits(const Gpu& gpu, const Lookup& lookup, std::int64_t count,
                       std::int32_t* hits) {
  for_each(gpu, count, [=] __device__(std::int64_t entry) {
    const std::int64_t used =
        lookup[entry] < 0 ? entry / lookup.slots * lookup.slots.value() : entry;
    hits[entry] = static_cast<std::int32_t>(lookup[used] < 0 ? -1 : lookup.indices[used]);
  });
}

template <class T>
void add_for_points(const Gpu& gpu, const SortedEntries& order, const Channels<T>& grads, T unit,
                    const View& grad_points) {
  const std::int64_t dims = grad_points.extent(-1);
  const Floats<T> out(grad_points);
  scatter_add<T>(
      gpu, order.arrays(), dims,
      [=] __device__(std::int64_t entry, std::int64_t /*row*/, std::int64_t axis) -> T {
        return grads(entry, axis) / unit;
      },
      [=] __device__(std::int64_t row, std::int64_t axis, T sum) {
        out.set(row * dims + axis, sum);
      });
}

template <class T>
void add_for_queries(const Gpu& gpu, const ConstView& query, const Lookup& hits,
                     const Channels<T>& grads, T unit, const View& grad_query) {
  const Floats<T> centres(query);
  const Floats<T> out(grad_query);
  const Divisor dims(query.extent(-1));
  const bool has_slots = grads.run() > 0;
  for_each(gpu, query.size(), [=] __device__(std::int64_t i) {
    std::int64_t centre = i;
    const std::int64_t axis = dims.peel(centre);
    const std::int64_t slots = has_slots ? hits.slots.value() : 0;
    T sum = 0;
    for (auto entry = centre * slots; entry < (centre + 1) * slots; ++entry)
      sum -= hits.indices[entry] < 0 ? 0 : grads(entry, axis) / unit;
    const bool is_padding = centre >= hits.from[hits.from.cloud_at(centre)].end;
    for (std::int64_t other = 0; other < dims.value() && !is_padding; ++other)
      sum = std::isfinite(centres[centre * dims.value() + other]) ? sum : kNaN<T>;
    out.set(i, sum);
  });
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void group_bytes<Device::cuda>(const ConstView& features, const ConstView& idx,
                               const Gather& gather, const View& y, const Context& context) {
  const Gpu gpu(features.device(), context, table_bytes(gather));
  const DeviceGather on_device(gpu, idx, gather.centres, gather.features, gather.slots);
  gather_bytes(gpu, features, on_device.lookup, gather, y);
}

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
  const Gpu gpu(grad_y.device(), context,
                channel_bytes(grad_y, groups.has_value(), gather, grad_features));
  const DeviceGather on_device(gpu, idx, gather.centres, gather.features, gather.slots);
  add_channels(gpu, SortedEntries(gpu, on_device.lookup, idx.size()), grad_y, groups, gather,
               grad_features);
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

template <>
void query_and_group_grad<Device::cuda>(const ConstView& query, const ConstView& idx,
                                        const ConstView& grad_grouped, const Gather& gather,
                                        double unit, DType sum_dtype, const GroupedGradients& out,
                                        const Context& context) {
  const std::int64_t dims = query.extent(-1);
  const Gpu gpu(query.device(), context,
                channel_bytes(grad_grouped, true, gather, out.features) +
                    idx.size() * size_of(DType::int32) +
                    piece_bytes(idx.size(), dims * size_of(sum_dtype)));
  const DeviceGather on_device(gpu, idx, gather.centres, gather.features, gather.slots);
  const Buffer<std::int32_t> filled(gpu, idx.size());
  repeat_first_hits(gpu, on_device.lookup, idx.size(), filled.data());
  Lookup hits = on_device.lookup;
  hits.indices = Integers(filled.data(), DType::int32);
  const Groups groups = Groups::of(gather, dims);
  visit_real(sum_dtype, [&]<class T> {
    const Channels<T> offsets(grad_grouped, Groups{groups.count, groups.all_channels, groups.size},
                              dims);
    if (out.query) add_for_queries(gpu, query, hits, offsets, static_cast<T>(unit), *out.query);
    if (!out.points && !out.features) return;
    const SortedEntries order(gpu, hits, idx.size());
    if (out.points) add_for_points(gpu, order, offsets, static_cast<T>(unit), *out.points);
    if (out.features) add_channels(gpu, order, grad_grouped, groups, gather, *out.features);
  });
}

}  // namespace pointkit::backend
