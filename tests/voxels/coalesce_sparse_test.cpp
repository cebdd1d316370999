#include "support/support.h"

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
  const Array rows(DType::int32, {2}, between(0, 0));
  const Array values(DType::int32, {2}, Values{INT32_MAX, 1});
  const Array new_indices(DType::int32, {1, 1});
  const Array sum(DType::int32, {1});
  coalesce_sparse(1, *rows, rows.from(0, {2, 1}), *values, *new_indices, *sum, context);
  EXPECT_TRUE(sum.holds({INT32_MIN}));
}

TEST_P(Operators, LongRowsAddUpInAWiderType) {
  constexpr std::int64_t kCount = 80'000;
  const auto check = [&](DType dtype, const std::function<double(std::int64_t)>& value_at) {
    const Array rows(DType::int32, {kCount},
                     [](std::int64_t i) { return i % 13 == 1 ? i % 4 - 1 : 1; });
    const Array values(dtype, {kCount}, value_at);
    Values expected(3);
    for (std::int64_t i = 0; i < kCount; ++i) {
      if (rows[i] >= 0) expected[static_cast<int>(rows[i])] += values[i];
    }
    const Array new_indices(DType::int32, {3, 1});
    const Array sums(dtype, {3});
    coalesce_sparse(3, *rows, rows.from(0, {kCount, 1}), *values, *new_indices, *sums, context);
    EXPECT_TRUE(sums.holds(expected));
  };
  check(DType::float16, between(0, 1));
  check(DType::int64, between(-999, 999));
  check(DType::float32, [](std::int64_t i) { return i == 0 ? 1 << 24 : 1; });
}

TEST_P(Operators, ABadRowOrACoordinateThatDoesNotFitIsRefused) {
  const Array rows(DType::int64, {2}, Values{0, 0x1p40});
  const Array wide(DType::int64, {1, 1});
  const Array narrow(DType::int32, {1, 1});
  const Array sum(DType::int64, {1});
  const auto run = [&](const Array& new_indices) {
    coalesce_sparse(1, *rows, rows.from(0, {2, 1}), *rows, *new_indices, *sum, context);
  };
  context.check_indices = true;
  EXPECT_THROW(run(wide), IndexError);
  context.check_indices = false;
  EXPECT_THROW(run(narrow), ValueError);
  run(wide);
  EXPECT_TRUE(sum.holds({0}));
}

}  // namespace
}  // namespace pointkit::test
