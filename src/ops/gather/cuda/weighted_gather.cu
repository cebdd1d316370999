#include "core/dispatch.h"
#include "ops/gather/backend.h"
#include "ops/gather/cuda/gradients.cuh"
#include "runtime/cuda/warp.cuh"

namespace pointkit::cuda {
namespace {

template <class T>
struct Weighted {
  Lookup lookup;
  Floats<T, double> weights;
  std::int64_t slots;
  std::int64_t channels;
};

template <class T>
void weigh_rows(const Gpu& gpu, const Weighted<T>& weighted, const Floats<T>& rows, const View& y) {
  const Floats<T> out(y);
  const Divisor channels(weighted.channels);
  for_each(gpu, y.size(), [=] __device__(std::int64_t i) {
    std::int64_t centre = i;
    const std::int64_t channel = channels.peel(centre);
    T sum = 0;
    for (auto entry = centre * weighted.slots; entry < (centre + 1) * weighted.slots; ++entry) {
      const std::int64_t row = weighted.lookup[entry];
      if (row >= 0) sum += weighted.weights[entry] * rows[row * weighted.channels + channel];
    }
    out.set(i, sum);
  });
}

template <class T>
void scatter_weighted(const Gpu& gpu, const Weighted<T>& weighted, const Channels<T>& grads,
                      const Channels<T>& out) {
  const SortedEntries order(gpu, weighted.lookup, weighted.lookup.from.row_count * weighted.slots);
  scatter_add<T>(
      gpu, order.arrays(), weighted.channels,
      [=] __device__(std::int64_t entry, std::int64_t /*row*/, std::int64_t channel) -> T {
        return weighted.weights[entry] * grads(entry / weighted.lookup.slots, channel);
      },
      [=] __device__(std::int64_t row, std::int64_t channel, T sum) { out.set(row, channel, sum); },
      out.run());
}

template <class T>
void multiply_rows(const Gpu& gpu, const Weighted<T>& weighted, const Floats<T>& rows,
                   const Floats<T>& grads, const View& products) {
  const Floats<double> out(products);
  for_each_warp(gpu, products.size(), 0, [=] __device__(std::int64_t entry) {
    const std::int64_t row = weighted.lookup[entry];
    const std::int64_t centre = entry / weighted.lookup.slots;
    const double sum = warp_sum({0, row < 0 ? 0 : weighted.channels}, [&](std::int64_t channel) {
      return rows[row * weighted.channels + channel] * grads[centre * weighted.channels + channel];
    });
    if (lane() == 0) out.set(entry, sum);
  });
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void weighted_gather<Device::cuda>(const ConstView& features, const ConstView& idx,
                                   const ConstView& weights, const Gather& gather, const View& y,
                                   const Context& context) {
  const Gpu gpu(features.device(), context,
                table_bytes(gather) + copy_bytes(features, gather.channels_first) +
                    copy_bytes(y, gather.channels_first));
  const DeviceGather on_device(gpu, idx, gather.centres, gather.features, gather.slots);
  const AsRows rows(gpu, features, planes_of(features, gather.channels_first), true);
  const AsRows out(gpu, y, planes_of(y, gather.channels_first), false);
  visit_real(widened(features.dtype()), [&]<class T> {
    weigh_rows<T>(gpu,
                  {on_device.lookup, Floats<T, double>(weights), gather.slots, gather.channels},
                  Floats<T>(rows.view()), out.view());
  });
  out.write_back();
}

template <>
void weighted_gather_grad<Device::cuda>(const ConstView& features, const ConstView& idx,
                                        const ConstView& weights, const ConstView& grad_y,
                                        const Gather& gather,
                                        const std::optional<View>& grad_features,
                                        const std::optional<View>& grad_weights,
                                        const Context& context) {
  // The weights' gradient reads whole rows.
  const bool copies = gather.channels_first && (grad_weights || !stays_in_place(gather));
  const bool in_place = gather.channels_first && !copies;
  const Gpu gpu(features.device(), context,
                gradient_bytes(gather, features.dtype()) + copy_bytes(grad_y, copies) +
                    copy_bytes(features, copies));
  const DeviceGather on_device(gpu, idx, gather.centres, gather.features, gather.slots);
  const AsRows grads(gpu, grad_y, planes_of(grad_y, copies), true);
  visit_real(widened(features.dtype()), [&]<class T> {
    const Weighted<T> weighted = {on_device.lookup, Floats<T, double>(weights), gather.slots,
                                  gather.channels};
    if (grad_features && grad_features->size() > 0) {
      const AsRows out(gpu, *grad_features, planes_of(features, copies), false);
      scatter_weighted<T>(gpu, weighted,
                          {grads.view(), planes_of(grad_y, in_place), gather.channels},
                          {out.view(), planes_of(features, in_place), gather.channels});
      out.write_back();
    }
    if (grad_weights) {
      const AsRows rows(gpu, features, planes_of(features, gather.channels_first), true);
      multiply_rows(gpu, weighted, Floats<T>(rows.view()), Floats<T>(grads.view()), *grad_weights);
    }
  });
}

}  // namespace pointkit::backend
