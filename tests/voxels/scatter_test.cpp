#include <algorithm>
#include <cmath>

#include "support/support.h"

namespace pointkit::test {
namespace {

TEST_P(Operators, ScatterAndItsGradientMatchAPlainLoop) {
  const auto check = [&](DType dtype, std::int64_t count, std::int64_t width, Reduce reduce,
                         bool is_sorted) {
    constexpr std::int64_t kSize = 12;
    Values places(count);
    for (double& place : places) place = between(-1, kSize - 2)(0);
    if (is_sorted) std::ranges::sort(places);
    const Array idx(DType::int32, {count}, places);
    const bool has_winners = reduce == Reduce::max || reduce == Reduce::min;
    const Array values(dtype, {count, width}, has_winners ? hostile(40) : between(0, 9));
    Values expected(kSize * width);
    Values won(kSize * width, -1);
    Values sizes(kSize);
    for (std::int64_t i = 0; i < count * width; ++i) {
      const auto row = static_cast<std::int64_t>(idx[i / width]);
      if (row < 0) continue;
      sizes[row] += i % width == 0 ? 1 : 0;
      double& best = expected[row * width + i % width];
      double& winner = won[row * width + i % width];
      const bool is_better = reduce == Reduce::max ? values[i] > best : values[i] < best;
      if (!has_winners) {
        best += values[i];
      } else if (winner < 0 || (!std::isnan(best) && (is_better || std::isnan(values[i])))) {
        best = values[i];
        winner = std::floor(static_cast<double>(i) / static_cast<double>(width));
      }
    }
    for (std::int64_t i = 0; reduce == Reduce::mean && i < kSize * width; ++i)
      expected[i] /= std::max(sizes[i / width], 1.0);
    const Array y(dtype, {kSize, width});
    const Array winners(DType::int64, {kSize, width});
    const Array counts(DType::int32, {kSize});
    scatter(*values, *idx, {*y, has_winners ? std::optional(*winners) : std::nullopt, *counts},
            {reduce, is_sorted}, context);
    ASSERT_TRUE(y.holds(expected));
    ASSERT_TRUE(counts.holds(sizes));
    ASSERT_TRUE(!has_winners || winners.holds(won));

    const Array grad_y(dtype, {kSize, width}, between(1, 9));
    Values spread(count * width);
    for (std::int64_t i = 0; i < count * width; ++i) {
      const std::int64_t entry = i / width;
      const auto row = static_cast<std::int64_t>(idx[entry]);
      if (row < 0 || (has_winners && won[row * width + i % width] != static_cast<double>(entry)))
        continue;
      spread[i] = grad_y[row * width + i % width] / (reduce == Reduce::mean ? sizes[row] : 1);
    }
    const Array grad(dtype, {count, width});
    scatter_grad(*grad_y, *idx, *grad, {reduce, *winners, *counts}, context);
    ASSERT_TRUE(grad.holds(spread));
  };
  for (const Reduce reduce : {Reduce::sum, Reduce::mean, Reduce::max, Reduce::min}) {
    for (const bool is_sorted : {false, true}) {
      check(DType::float16, 30, 17, reduce, is_sorted);
      check(DType::float32, 0, 3, reduce, is_sorted);
      check(DType::float64, 1500, 2, reduce, is_sorted);
    }
  }
}

TEST_P(Operators, AFalsePromiseOfOrderIsRefusedOrHarmless) {
  const Array idx(DType::int64, {3000}, between(-5, 5));
  const Array ones(DType::float32, {3000}, between(1, 1));
  const Array y(DType::float32, {3});
  context.check_indices = false;
  scatter(*ones, *idx, {*y}, {Reduce::max, true}, context);
  for (const double value : y.values()) EXPECT_TRUE(value == 0 || value == 1);
  context.check_indices = true;
  const Array falling(DType::int64, {2}, Values{1, 0});
  EXPECT_THROW(scatter(ones.from(0, {2}), *falling, {*y}, {Reduce::max, true}, context),
               ValueError);
}

}  // namespace
}  // namespace pointkit::test
