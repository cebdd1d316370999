#include "support.h"

namespace pointkit::test {
namespace {

TEST_P(Operators, CoalescingMatchesAPlainLoop) {
  const auto check = [&](DType dtype, std::int64_t count, std::int64_t width) {
    const std::int64_t row_count = count / 2;
    const Array rows(width % 2 == 0 ? DType::int32 : DType::int64, {count},
                     between(-1, row_count - 1));
    const Array indices(width % 3 == 0 ? DType::int32 : DType::int64, {count, 2}, between(-99, 99));
    const Array values(dtype, {count, width}, between(-50, 50));
    Values expected_indices(row_count * 2, -1);
    Values expected_values(row_count * width);
    for (std::int64_t i = count - 1; i >= 0; --i) {
      const auto row = static_cast<std::int64_t>(rows[i]);
      if (row < 0) continue;
      for (int axis = 0; axis < 2; ++axis) expected_indices[row * 2 + axis] = indices[i * 2 + axis];
      for (int c = 0; c < width; ++c) expected_values[row * width + c] += values[i * width + c];
    }
    const Array new_indices(width < 9 ? DType::int32 : DType::int64, {row_count, 2});
    const Array new_values(dtype, {row_count, width});
    coalesce_sparse(row_count, *rows, *indices, *values, *new_indices, *new_values, context);
    ASSERT_TRUE(new_indices.holds(expected_indices));
    ASSERT_TRUE(new_values.holds(expected_values));
  };
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64,
                            DType::int32, DType::int64}) {
    for (const std::int64_t width : kEdgeSizes) check(dtype, 40, width);
    check(dtype, 0, 3);
    check(dtype, 40, 0);
    check(dtype, 20'000, 3);
    check(dtype, 3000, 40);
  }
}

TEST_P(Operators, IntegerSumsWrap) {
  const std::vector<int> rows = {0, 0};
  const std::vector<int> values = {INT32_MAX, 1};
  std::vector<int> new_indices(1);
  std::vector<int> sum(1);
  coalesce_sparse(1, view(rows), view(rows, {2, 1}), view(values), view(new_indices, {1, 1}),
                  view(sum), context);
  EXPECT_EQ(sum[0], INT32_MIN);
}

}  // namespace
}  // namespace pointkit::test
