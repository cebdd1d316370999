#include "support.h"

namespace pointkit::test {
namespace {

constexpr std::int64_t kRows = 6;  // of each of the two clouds that have any

// Indices run past both ends of their cloud, so they must go unchecked.
void check_grouping(const Array& features, const Array& indices, const Array& grad_y,
                    Context context) {
  const DType dtype = (*features).dtype();
  const Shape& shape = (*grad_y).shape();
  const std::int64_t channels = shape[1];
  const std::int64_t slots = shape[2];
  const Array feature_counts(DType::int32, {3}, Values{kRows, 0, kRows});
  const std::vector<std::int64_t> index_counts = {1, 0, shape[0] - 1};
  Values expected_y(grad_y.size());
  Values expected_grad(features.size());
  for (std::int64_t i = 0; i < grad_y.size(); ++i) {
    const std::int64_t centre = i / (channels * slots);
    const auto index = static_cast<std::int64_t>(indices[centre * slots + i % slots]);
    if (index < 0 || index >= kRows) continue;
    const std::int64_t from = (index + (centre > 0 ? kRows : 0)) * channels + i / slots % channels;
    expected_y[i] = features[from];
    expected_grad[from] += grad_y[i];
  }
  context.check_indices = false;
  const Array y(dtype, shape);
  stack_group_points(*features, *feature_counts, *indices, view(index_counts), *y, context);
  ASSERT_TRUE(y.holds(expected_y));
  const Array grad(dtype, (*features).shape());
  stack_group_points_grad(*grad_y, *feature_counts, *indices, view(index_counts), *grad, context);
  ASSERT_TRUE(grad.holds(expected_grad));
}

TEST_P(Operators, GroupingAndItsGradientMatchPlainLoops) {
  const auto check = [&](DType dtype, std::int64_t centres, std::int64_t channels,
                         std::int64_t slots) {
    check_grouping(
        {dtype, {2 * kRows, channels}, hostile(10)},
        {slots % 2 == 0 ? DType::int32 : DType::int64, {centres, slots}, between(-2, kRows)},
        {dtype, {centres, channels, slots}, between(-3, 3)}, context);
  };
  for (const DType dtype : kFloats) {
    for (const std::int64_t channels : kEdgeSizes) {
      for (const std::int64_t slots : kEdgeSizes) check(dtype, 3, channels, slots);
    }
    check(dtype, 3, 0, 4);
    check(dtype, 3, 4, 0);
    check(dtype, 2, 300, 40);
    check(dtype, 2, 5, 1100);
    check(dtype, 5000, 3, 7);
  }
  // Large enough to stream, with and without slots that fill whole cache lines.
  check(DType::float64, 1000, 67, 16);
  check(DType::float64, 1100, 67, 15);
}

}  // namespace
}  // namespace pointkit::test
