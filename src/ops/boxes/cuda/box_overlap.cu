#include "ops/boxes/cuda/boxes.cuh"

namespace pointkit::backend {

using namespace cuda;

template <>
void measure_pairs<Device::cuda>(const BoxPairs& pairs, const View& out, const Context& context) {
  const Gpu gpu(out.device(), context);
  const BoxRows a(pairs.a);
  const BoxRows b(pairs.b);
  const Floats<double> results(out);
  const geometry::Measure what = pairs.what;
  for_each<Registers::many>(gpu, out.size(), [=] __device__(std::int64_t i) {
    results.set(i, geometry::measure(what, a[i], b[i]));
  });
}

template <>
void measure_pairs_grad<Device::cuda>(const BoxPairs& pairs, const ConstView& grad,
                                      const View& grad_a, const View& grad_b,
                                      const Context& context) {
  const Gpu gpu(grad.device(), context);
  const std::array rows = {BoxRows(pairs.a), BoxRows(pairs.b)};
  const std::array out = {Floats<double>(grad_a), Floats<double>(grad_b)};
  const Floats<double> weights(grad);
  const geometry::Measure what = pairs.what;
  const std::int64_t count = grad.size();
  for_each<Registers::all>(gpu, 2 * count, [=] __device__(std::int64_t item) {
    const int side = item < count ? 0 : 1;
    const std::int64_t pair = item - side * count;
    const geometry::BoxFormat format = rows[side].format;
    const auto slopes = geometry::slopes(what, rows[1 - side][pair], rows[side][pair]);
    for (int column = 0; column < format.columns; ++column)
      out[side].set(pair * format.columns + column, 0);
#pragma unroll
    for (int i = 0; i < geometry::kParameters; ++i) {
      const int column = format.column_of(i);
      if (column >= 0) out[side].set(pair * format.columns + column, slopes[i] * weights[pair]);
    }
  });
}

template <>
void measure_all_pairs<Device::cuda>(const BoxPairs& pairs, const View& out,
                                     const Context& context) {
  const Gpu gpu(out.device(), context, SolvedBoxes::bytes(pairs.a) + SolvedBoxes::bytes(pairs.b));
  const SolvedBoxes solved_a(gpu, pairs.a);
  const SolvedBoxes solved_b(gpu, pairs.b);
  const SolvedBoxes::Arrays a = solved_a.arrays();
  const SolvedBoxes::Arrays b = solved_b.arrays();
  const Divisor height(out.extent(-2));
  const Divisor width(out.extent(-1));
  const Floats<double> results(out);
  const geometry::Measure what = pairs.what;
  for_each<Registers::many>(gpu, out.size(), [=] __device__(std::int64_t item) {
    std::int64_t i = item;
    const std::int64_t column = width.peel(i);
    const std::int64_t j = i / height * width.value() + column;
    results.set(item, a.bounds[i].meets(b.bounds[j])
                          ? geometry::measure(what, a.boxes[i], b.boxes[j])
                          : geometry::if_finite(a.boxes[i], b.boxes[j], 0.0));
  });
}

}  // namespace pointkit::backend
