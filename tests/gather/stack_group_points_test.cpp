#include "support/support.h"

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
  check(DType::float64, 1100, 67, 15);  // large enough to stream
}

TEST_P(Operators, GroupsOfWholeCacheLinesStreamToAnyAddress) {
  const Shape shape = {1000, 67, 16};
  const std::int64_t size = shape[0] * shape[1] * shape[2];
  const Array features(DType::float64, {kRows, shape[1]}, hostile(10));
  const Array indices(DType::int32, {shape[0], shape[2]}, between(0, kRows - 1));
  const std::vector<std::int64_t> feature_counts = {kRows};
  const std::vector<std::int64_t> index_counts = {shape[0]};
  for (const std::uintptr_t past_line : {0, 8}) {
    const Array y(DType::float64, {size + 8}, Values(size + 8));
    const auto address = reinterpret_cast<std::uintptr_t>((*y).data());
    const auto first = static_cast<std::int64_t>((past_line - address) % 64 / sizeof(double));
    stack_group_points(*features, view(feature_counts), *indices, view(index_counts),
                       y.from(first, shape), context);
    Values expected(size + 8);
    for (std::int64_t i = 0; i < size; ++i) {
      const std::int64_t centre = i / (shape[1] * shape[2]);
      const auto row = static_cast<std::int64_t>(indices[centre * shape[2] + i % shape[2]]);
      expected[first + i] = features[row * shape[1] + i / shape[2] % shape[1]];
    }
    ASSERT_TRUE(y.holds(expected));
  }
}

}  // namespace
}  // namespace pointkit::test
