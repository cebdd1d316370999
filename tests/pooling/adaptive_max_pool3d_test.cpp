#include <cmath>

#include "support/support.h"

namespace pointkit::test {
namespace {

// The position in its volume of the maximum of one output's window.
std::int64_t plain_maximum(const Array& x, const Shape& out, std::int64_t output) {
  const Shape& in = (*x).shape();
  std::array<std::int64_t, 4> begin = {};
  std::array<std::int64_t, 4> end = {};
  for (int axis = 3; axis > 0; output /= out[axis--]) {
    begin[axis] = output % out[axis] * in[axis] / out[axis];
    end[axis] = ((output % out[axis] + 1) * in[axis] + out[axis] - 1) / out[axis];
  }
  const std::int64_t start = output * in[1] * in[2] * in[3];
  std::int64_t best = (begin[1] * in[2] + begin[2]) * in[3] + begin[3];
  for (std::int64_t d = begin[1]; d < end[1]; ++d) {
    for (std::int64_t h = begin[2]; h < end[2]; ++h) {
      for (std::int64_t w = begin[3]; w < end[3]; ++w) {
        const std::int64_t i = (d * in[2] + h) * in[3] + w;
        if (x[start + i] > x[start + best] || std::isnan(x[start + i])) best = i;
      }
    }
  }
  return best;
}

void check_pooling(const Array& x, const Shape& out, const Context& context) {
  const DType dtype = (*x).dtype();
  const Array values(dtype, out);
  const Array indices(out[3] % 2 == 0 ? DType::int32 : DType::int64, out);
  const Array grad_values(dtype, out, [](std::int64_t i) { return i % 5; });
  Values expected_values(values.size());
  Values expected_indices(values.size());
  Values expected_grad(x.size());
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const std::int64_t index = plain_maximum(x, out, i);
    const std::int64_t position = i / (values.size() / out[0]) * (x.size() / out[0]) + index;
    expected_indices[i] = static_cast<double>(index);
    expected_values[i] = x[position];
    expected_grad[position] += grad_values[i];
  }
  adaptive_max_pool3d(*x, *values, *indices, context);
  ASSERT_TRUE(indices.holds(expected_indices));
  ASSERT_TRUE(values.holds(expected_values));
  const Array grad_x(dtype, (*x).shape());
  adaptive_max_pool3d_grad(*grad_values, *indices, *grad_x, context);
  ASSERT_TRUE(grad_x.holds(expected_grad));

  const auto channels_last = [&](const Array& packed) {
    return
        [&](std::int64_t i) { return packed[i % out[0] * (packed.size() / out[0]) + i / out[0]]; };
  };
  const Array other_values(dtype, out);
  const Array other_indices((*indices).dtype(), out);
  adaptive_max_pool3d(*Array(dtype, (*x).shape(), channels_last(x)), *other_values, *other_indices,
                      context, MemoryFormat::channels_last);
  ASSERT_TRUE(other_indices.holds(expected_indices));
  ASSERT_TRUE(other_values.holds(expected_values));
  const Array other_grad(dtype, (*x).shape());
  adaptive_max_pool3d_grad(*Array(dtype, out, channels_last(grad_values)), *indices, *other_grad,
                           context, MemoryFormat::channels_last);
  ASSERT_TRUE(other_grad.holds(expected_grad));
}

TEST_P(Operators, PoolingAndItsGradientMatchPlainLoops) {
  for (const DType dtype : kFloats) {
    for (const std::int64_t width : {1, 3, 7, 8, 9, 16, 17, 31, 47, 48, 65, 129, 300}) {
      for (const int rarity : {5, 3000}) {
        const Array x(dtype, {4, 4, 5, width}, hostile(rarity));
        for (const std::int64_t output : Shape{1, 3, width / 2 + 1, width + 2}) {
          check_pooling(x, {4, 3, 3, output}, context);
        }
        check_pooling(x, {4, 2, 1, 1}, context);
        check_pooling(x, {4, 1, 1, 1}, context);
      }
    }
    check_pooling({dtype, {1, 30, 50, 60}, between(-120, 120)}, {1, 14, 25, 31}, context);
  }
}

TEST_P(Operators, PoolingFindsTheMaximumOfHugeWindows) {
  for (const DType dtype : {DType::float16, DType::float64}) {
    for (const int rarity : {20'000, INT32_MAX}) {
      const Array x(dtype, {1, 40, 41, 43}, hostile(rarity));
      check_pooling(x, {1, 1, 1, 1}, context);
      check_pooling(x, {1, 2, 1, 2}, context);
    }
    check_pooling({dtype, {2, 9, 30, 33}, [](std::int64_t) { return -INFINITY; }}, {2, 1, 2, 1},
                  context);
  }
}

TEST_P(Operators, PoolingReadsFromAnOddAddress) {
  const Array x(DType::float32, {17}, [](std::int64_t i) { return i == 0 ? 99 : i % 5; });
  const Array values(DType::float32, {1, 1, 1, 4});
  const Array indices(DType::int32, {1, 1, 1, 4});
  adaptive_max_pool3d(x.from(1, {1, 1, 1, 16}), *values, *indices, context);
  EXPECT_TRUE(indices.holds({3, 7, 8, 13}));
}

TEST_P(Operators, UncheckedPoolingIndicesCountOnlyInsideTheirWindow) {
  const Array indices(DType::int64, {1, 1, 1, 4}, Values{-0x1p63, 2, 0, 0x1p63 - 1024});
  const Array grad_values(DType::float32, {1, 1, 1, 4}, Values{1, 2, 3, 4});
  const Array grad_x(DType::float32, {1, 1, 1, 8});
  const auto run = [&] { adaptive_max_pool3d_grad(*grad_values, *indices, *grad_x, context); };
  context.check_indices = true;
  EXPECT_THROW(run(), IndexError);
  context.check_indices = false;
  run();
  EXPECT_TRUE(grad_x.holds({0, 0, 2, 0, 0, 0, 0, 0}));
}

}  // namespace
}  // namespace pointkit::test
