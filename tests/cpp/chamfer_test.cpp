#include <cmath>

#include "support.h"

namespace pointkit::test {
namespace {

struct Found {
  Values distances;
  Values indices;
};

template <class T>
std::vector<T> coordinates(const Array& cloud) {
  std::vector<T> result(cloud.size());
  for (std::int64_t i = 0; i < cloud.size(); ++i) result[i] = static_cast<T>(cloud[i]);
  return result;
}

template <class T>
Found brute_force(const Array& queries, const Array& points) {
  const std::int64_t dims = (*queries).extent(1);
  const auto from = coordinates<T>(queries);
  const auto to = coordinates<T>(points);
  const auto is_finite = [&](const T* point) {
    return std::all_of(point, point + dims, [](T value) { return std::isfinite(value); });
  };
  Found found;
  for (std::int64_t i = 0; i < (*queries).extent(0); ++i) {
    const bool usable = is_finite(&from[i * dims]);
    T best = usable ? INFINITY : NAN;
    std::int64_t index = -1;
    for (std::int64_t j = 0; usable && j < (*points).extent(0); ++j) {
      T distance = 0;
      for (std::int64_t axis = 0; axis < dims; ++axis) {
        const T offset = from[i * dims + axis] - to[j * dims + axis];
        distance += offset * offset;
      }
      if ((index < 0 || distance < best) && is_finite(&to[j * dims])) {
        best = distance;
        index = j;
      }
    }
    found.distances.push_back(best);
    found.indices.push_back(static_cast<double>(index));
  }
  return found;
}

void check_search(const Array& x, const Array& y, const Context& context) {
  const bool wide = (*x).dtype() == DType::float64;
  const Array dist1(wide ? DType::float64 : DType::float32, {(*x).extent(0)});
  const Array dist2((*dist1).dtype(), {(*y).extent(0)});
  const Array idx1(DType::int32, (*dist1).shape());
  const Array idx2(DType::int64, (*dist2).shape());
  chamfer_distance(*x, *y, *dist1, *dist2, *idx1, *idx2, {}, context);
  const auto oracle = wide ? brute_force<double> : brute_force<float>;
  const Found of_x = oracle(x, y);
  const Found of_y = oracle(y, x);
  ASSERT_TRUE(dist1.holds(of_x.distances));
  ASSERT_TRUE(dist2.holds(of_y.distances));
  ASSERT_TRUE(idx1.holds(of_x.indices));
  ASSERT_TRUE(idx2.holds(of_y.indices));
}

TEST_P(Operators, SearchMatchesBruteForce) {
  const auto smooth = [&](std::int64_t) { return std::normal_distribution()(random); };
  for (const DType dtype : kFloats) {
    for (const std::int64_t dims : {1, 2, 3, 4, 7}) {
      for (const std::int64_t size : {0, 1, 15, 16, 17, 33, 128, 129}) {
        check_search({dtype, {size, dims}, smooth}, {dtype, {140 - size, dims}, smooth}, context);
        check_search({dtype, {size, dims}, hostile(20)}, {dtype, {size, dims}, hostile(20)},
                     context);
      }
    }
  }
}

TEST_P(Operators, SearchIsExactAcrossEveryScale) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const int range = dtype == DType::float32 ? 127 : 1023;
    const auto any_scale = [&](std::int64_t i) {
      return std::ldexp(between(-99, 99)(i) / 50, static_cast<int>(between(-range - 20, range)(i)));
    };
    check_search({dtype, {100, 3}, any_scale}, {dtype, {4500, 3}, any_scale}, context);
  }
}

TEST_P(Operators, ChamferGradientMatchesAPlainLoop) {
  const auto check = [&](DType dtype, std::int64_t n, std::int64_t m, std::int64_t dims) {
    const std::array<Array, 2> clouds = {
        {{dtype, {n, dims}, between(-9, 9)}, {dtype, {m, dims}, between(-9, 9)}}};
    const std::array<Array, 2> indices = {
        {{DType::int32, {n}, between(-2, m)}, {DType::int64, {m}, between(-2, n)}}};
    const std::array<Array, 2> weights = {
        {{dtype, {n}, between(-3, 3)}, {dtype, {m}, between(-3, 3)}}};
    std::array<Values, 2> expected = {Values(n * dims), Values(m * dims)};
    for (int own = 0; own < 2; ++own) {
      for (std::int64_t i = 0; i < clouds[own].size(); ++i) {
        const auto row = static_cast<std::int64_t>(indices[own][i / dims]);
        if (row < 0 || row >= indices[1 - own].size()) continue;
        const std::int64_t j = row * dims + i % dims;
        const double term = 2 * weights[own][i / dims] * (clouds[own][i] - clouds[1 - own][j]);
        expected[own][i] += term;
        expected[1 - own][j] -= term;
      }
    }
    const Array grad1(dtype, {n, dims});
    const Array grad2(dtype, {m, dims});
    context.check_indices = false;
    const auto run = [&](const std::optional<View>& first, const std::optional<View>& second) {
      chamfer_distance_grad(*clouds[0], *clouds[1], *indices[0], *indices[1], *weights[0],
                            *weights[1], first, second, {}, context);
    };
    run(*grad1, std::nullopt);
    run(std::nullopt, *grad2);
    ASSERT_TRUE(grad1.holds(expected[0]));
    ASSERT_TRUE(grad2.holds(expected[1]));
  };
  for (const DType dtype : kFloats) {
    for (const std::int64_t dims : {1, 2, 3, 4, 5, 9}) {
      check(dtype, 0, 3, dims);
      check(dtype, 1, 1, dims);
      check(dtype, 17, 1030, dims);
    }
    check(dtype, 9000, 11'000, 3);
  }
}

TEST_P(Operators, PaddingAndEmptyCloudsHaveNoNeighbours) {
  const Array x(DType::float32, {2, 2, 1}, [](std::int64_t i) { return i; });
  const std::vector<int> lengths = {1, 0};
  const CloudCounts counts = {.x = view(lengths)};
  const Array dist1(DType::float32, {2, 2});
  const Array dist2(DType::float32, {2, 2});
  const Array idx1(DType::int64, {2, 2});
  const Array idx2(DType::int64, {2, 2});
  chamfer_distance(*x, *x, *dist1, *dist2, *idx1, *idx2, counts, context);
  EXPECT_TRUE(dist1.holds({0, 0, 0, 0}));
  EXPECT_TRUE(idx1.holds({0, -1, -1, -1}));
  EXPECT_TRUE(dist2.holds({0, 1, INFINITY, INFINITY}));
  EXPECT_TRUE(idx2.holds({0, 0, -1, -1}));

  const Array ones(DType::float32, {2, 2}, between(1, 1));
  const Array grad(DType::float32, {2, 2, 1});
  chamfer_distance_grad(*x, *x, *idx1, *idx2, *ones, *ones, *grad, std::nullopt, counts, context);
  EXPECT_TRUE(grad.holds({-2, 0, 0, 0}));

  const Array losses(DType::float32, {2});
  chamfer_loss(*x, *x, *losses, {.reduction = BatchReduction::none}, counts, context);
  EXPECT_TRUE(losses.holds({0.5, 0}));
}

TEST_P(Operators, LossGradientFollowsTheOptionsAndShowsAPointThatIsNotFinite) {
  const Values points = {0, 4, NAN, 9, 1, 5};
  const Array x(DType::float16, {2, 3, 1}, [&](std::int64_t i) { return points[i]; });
  const Array y(DType::float32, {2, 1, 1}, [](std::int64_t i) { return i; });
  const std::vector<int> lengths = {3, 2};
  const CloudCounts counts = {.x = view(lengths)};
  const Array dist1(DType::float32, {2, 3});
  const Array dist2(DType::float32, {2, 1});
  const Array idx1(DType::int32, {2, 3});
  const Array idx2(DType::int32, {2, 1});
  const ChamferMatches matches = {*dist1, *dist2, *idx1, *idx2};
  const Array grad_x(DType::float16, {2, 3, 1});
  const Array grad_y(DType::float32, {2, 1, 1});
  const auto run = [&](const ChamferLossOptions& options, const Shape& shape, const Values& loss) {
    const Array losses(DType::float32, shape);
    const Array grad_loss(DType::float32, shape, [](std::int64_t i) { return 12 * (i + 1); });
    chamfer_loss_and_matches(*x, *y, *losses, matches, options, counts, context);
    EXPECT_TRUE(losses.holds(loss));
    chamfer_loss_grad(*x, *y, matches, *grad_loss, *grad_x, *grad_y, options, counts, context);
  };
  run({false, Directions::x_to_y, BatchReduction::none}, {2}, {NAN, 4});
  EXPECT_TRUE(idx2.holds({-1, -1}));
  EXPECT_TRUE(grad_x.holds({0, 4, NAN, 12, 0, 0}));
  EXPECT_TRUE(grad_y.holds({-4, -12}));
  run({true, Directions::mean, BatchReduction::mean}, {}, {NAN});
  EXPECT_TRUE(grad_x.holds({0, 8, NAN, 24, 0, 0}));
  EXPECT_TRUE(grad_y.holds({-8, -24}));
}

TEST_P(Operators, SearchScratchIsLinearAndRunningOutIsAnException) {
  constexpr std::int64_t kPoints = 10'000;
  const Array x(DType::float32, {kPoints, 3}, between(0, 999));
  const Array loss(DType::float32, {});
  scratch.limit = kPoints * 20;
  EXPECT_THROW(chamfer_loss(*x, *x, *loss, {}, {}, context), std::bad_alloc);
  scratch.limit = 2 * kPoints * 64;
  chamfer_loss(*x, *x, *loss, {}, {}, context);
  EXPECT_TRUE(loss.holds({0}));
}

}  // namespace
}  // namespace pointkit::test
