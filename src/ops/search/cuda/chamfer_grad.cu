#include "core/dispatch.h"
#include "engines/scatter/cuda/scatter_add.cuh"
#include "ops/search/backend.h"
#include "ops/search/cuda/pairs.cuh"
#include "runtime/cuda/points.cuh"

namespace pointkit::cuda {
namespace {

template <class T>
struct Side {
  Points<T> points;
  Lookup partners;
  Floats<T> grad_dist;
  std::int64_t slots;
  Norm norm;

  Side(const ChamferGradSide& side, const CloudRows& own, const CloudRows& other, Norm norm)
      : points(side.points, own),
        partners{Integers(side.indices), own, other, Divisor(side.slots)},
        grad_dist(side.grad_dist),
        slots(side.slots),
        norm(norm) {}

  [[nodiscard]] __device__ T term(std::int64_t entry, std::int64_t axis, T partner) const {
    const T offset = points(entry / partners.slots, axis) - partner;
    const T grad = grad_dist[entry];
    return norm == Norm::l1 ? (offset > 0 ? grad : 0) - (offset < 0 ? grad : 0)
                            : (2 * grad) * offset;
  }
};

// `distances` may be null. Where one is NaN so is the gradient, which a gradient scaler must see.
template <class T>
void write_gradient(const Gpu& gpu, const Side<T>& own, const Side<T>& other, const T* distances,
                    const std::optional<View>& gradient) {
  if (!gradient || gradient->size() == 0) return;
  const SortedEntries order(gpu, other.partners, other.points.clouds.row_count * other.slots);
  const Floats<T> out(*gradient);
  scatter_add<T>(
      gpu, order.arrays(), own.points.dims,
      [=] __device__(std::int64_t entry, std::int64_t row, std::int64_t axis) -> T {
        return -other.term(entry, axis, own.points(row, axis));
      },
      [=] __device__(std::int64_t row, std::int64_t axis, T sum) {
        for (auto entry = row * own.slots; entry < (row + 1) * own.slots; ++entry) {
          const std::int64_t partner = own.partners[entry];
          if (partner >= 0) sum += own.term(entry, axis, other.points(partner, axis));
        }
        const bool is_lost = distances != nullptr && distances[row] != distances[row];
        out.set(row * own.points.dims + axis, is_lost ? kNaN<T> : sum);
      });
}

template <class T>
void write_gradients(const Gpu& gpu, const ChamferGradSide& x, const ChamferGradSide& y,
                     const DevicePairs& pairs, const T* x_distances, const T* y_distances) {
  const Side<T> of_x(x, pairs.x.rows(), pairs.y.rows(), pairs.host.selection.norm);
  const Side<T> of_y(y, pairs.y.rows(), pairs.x.rows(), pairs.host.selection.norm);
  write_gradient(gpu, of_x, of_y, x_distances, x.grad_points);
  write_gradient(gpu, of_y, of_x, y_distances, y.grad_points);
}

void find_divisor(const Gpu& gpu, const CloudRows& x, const CloudRows& y,
                  const ChamferLossOptions& options, double* divisor) {
  for_each_warp(gpu, 1, 0, [=] __device__(std::int64_t /*only*/) {
    const std::int64_t full_pairs = count_full_pairs(x, y);
    if (lane() == 0) *divisor = loss_divisor(options, full_pairs);
  });
}

// The derivative of the loss by each distance of one direction. Padding is left unwritten.
template <class T>
void find_slopes(const Gpu& gpu, const CloudRows& clouds, const T* distances,
                 const ConstView& grad_loss, const double* divisor, bool squared, T* slopes) {
  const T* grads = grad_loss.data<T>();
  const bool per_pair = grad_loss.rank() > 0;
  for_each(gpu, clouds.row_count, [=] __device__(std::int64_t row) {
    const std::int64_t cloud = clouds.cloud_at(row);
    const Range rows = clouds[cloud];
    if (row >= rows.end) return;
    const auto scale =
        static_cast<T>(grads[per_pair ? cloud : 0] / (*divisor * static_cast<double>(rows.size())));
    slopes[row] = loss_slope(scale, distances[row], squared);
  });
}

}  // namespace

}  // namespace pointkit::cuda

namespace pointkit::backend {

using namespace cuda;

template <>
void chamfer_distance_grad<Device::cuda>(const ChamferGradSide& x, const ChamferGradSide& y,
                                         const CloudPairs& pairs, DType distance_dtype,
                                         const Context& context) {
  const Gpu gpu(x.points.device(), context);
  const DevicePairs on_device(gpu, pairs);
  visit_real(distance_dtype,
             [&]<class T> { write_gradients<T>(gpu, x, y, on_device, nullptr, nullptr); });
}

template <>
void chamfer_loss_grad<Device::cuda>(const ConstView& x, const ConstView& y,
                                     const CloudPairs& pairs, const ChamferLossOptions& options,
                                     const ChamferMatches& matches, const ConstView& grad_loss,
                                     const std::optional<View>& grad_x,
                                     const std::optional<View>& grad_y, const Context& context) {
  if (x.size() == 0 && y.size() == 0) return;
  const Gpu gpu(x.device(), context);
  const DevicePairs on_device(gpu, pairs);
  const Buffer<double> divisor(gpu, 1);
  find_divisor(gpu, on_device.x.rows(), on_device.y.rows(), options, divisor.data());
  visit_real(grad_loss.dtype(), [&]<class T> {
    const Buffer<T> slopes(gpu, pairs.x.row_count + pairs.y.row_count);
    const auto slopes_of = [&](const DeviceClouds& clouds, const ConstView& distances, T* out) {
      find_slopes(gpu, clouds.rows(), distances.data<T>(), grad_loss, divisor.data(),
                  options.squared, out);
      return view(out, distances.shape(), gpu.device());
    };
    const View of_x = slopes_of(on_device.x, matches.dist1, slopes.data());
    const View of_y = slopes_of(on_device.y, matches.dist2, slopes.data() + pairs.x.row_count);
    write_gradients(gpu, {x, matches.idx1, of_x, grad_x}, {y, matches.idx2, of_y, grad_y},
                    on_device, matches.dist1.data<T>(), matches.dist2.data<T>());
  });
}

}  // namespace pointkit::backend
