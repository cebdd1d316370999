#include "support/support.h"

namespace pointkit::test {
namespace {

TEST_P(Operators, FlagsMarkChanges) {
  for (const DType dtype : {DType::int8, DType::int16, DType::int32, DType::int64, DType::float16,
                            DType::bfloat16, DType::float32, DType::float64}) {
    for (const std::int64_t size : {0, 1, 2, 15, 16, 17, 31, 32, 33, 48, 100, 60'001}) {
      const Array x(dtype, {size}, dtype >= DType::float16 ? hostile(2) : between(-1, 0));
      Values expected(size);
      for (std::int64_t i = 1; i < size; ++i) expected[i] = x[i] != x[i - 1] ? 1 : 0;
      for (const DType flag_dtype : {DType::int32, DType::int64}) {
        const Array flags(flag_dtype, {size});
        adjacent_difference(*x, *flags, context);
        ASSERT_TRUE(flags.holds(expected)) << name_of(dtype);
      }
    }
  }
}

TEST_P(Operators, FlagsAreRightWhenStreamedToAnOddAddress) {
  constexpr std::int64_t kSize = 1'100'000;
  const Array x(DType::int8, {kSize}, [](std::int64_t i) { return i / 3 % 2; });
  const Array flags(DType::int64, {kSize + 1}, between(7, 7));
  adjacent_difference(*x, flags.from(1, {kSize}), context);
  Values expected = {7, 0};
  for (std::int64_t i = 1; i < kSize; ++i) expected.push_back(i % 3 == 0 ? 1 : 0);
  EXPECT_TRUE(flags.holds(expected));
}

}  // namespace
}  // namespace pointkit::test
