#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/gpu_switches.h"
#include "support/support.h"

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
  chamfer_distance(*x, *y, *dist1, *dist2, *idx1, *idx2, Norm::l2, {}, context);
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

// Large enough that a GPU builds an index, and of three levels.
TEST_P(Operators, SearchOfLargerCloudsMatchesBruteForce) {
  const auto smooth = [&](std::int64_t) { return std::normal_distribution()(random); };
  for (const std::int64_t dims : {1, 2, 3, 5, 9}) {
    const DType dtype = kFloats[dims % 4];
    check_search({dtype, {1025, dims}, smooth}, {dtype, {dims * 30, dims}, smooth}, context);
    check_search({dtype, {dims - 1, dims}, hostile(20)}, {dtype, {1100, dims}, hostile(20)},
                 context);
  }
  check_search({DType::float32, {1100, 3}, hostile(20)}, {DType::float32, {1200, 3}, hostile(20)},
               context);
  check_search({DType::float32, {40, 2}, smooth}, {DType::float32, {33'000, 2}, smooth}, context);
  check_search({DType::float32, {70, 3}, between(1, 1)}, {DType::float32, {1100, 3}, between(1, 1)},
               context);
  check_search({DType::float32, {3, 3}, smooth},
               {DType::float32, {1100, 3}, [](std::int64_t) { return NAN; }}, context);
}

TEST_P(Operators, RaggedBatchesEqualTheirSinglePairs) {
  const auto check = [&](const std::array<Values, 2>& sizes, bool stacked, bool counts_on_host) {
    const std::int64_t count = std::ssize(sizes[0]);
    const auto shape_of = [&](int side) {
      const auto total =
          static_cast<std::int64_t>(std::reduce(sizes[side].begin(), sizes[side].end()));
      return stacked ? Shape{total}
                     : Shape{count, static_cast<std::int64_t>(std::ranges::max(sizes[side])) + 1};
    };
    const auto with_axes = [](Shape shape) { return shape.push_back(2), shape; };
    const std::array<Array, 2> clouds = {
        {{DType::float32, with_axes(shape_of(0)), between(0, 99)},
         {DType::float32, with_axes(shape_of(1)), between(0, 99)}}};
    const std::array<Array, 2> distances = {
        {{DType::float32, shape_of(0)}, {DType::float32, shape_of(1)}}};
    const std::array<Array, 2> indices = {
        {{DType::int32, shape_of(0)}, {DType::int32, shape_of(1)}}};
    const std::array<Array, 2> counts = {
        {{DType::int32, {count}, sizes[0]}, {DType::int64, {count}, sizes[1]}}};
    const std::array<std::vector<int>, 2> host_counts = {
        {{sizes[0].begin(), sizes[0].end()}, {sizes[1].begin(), sizes[1].end()}}};
    const CloudCounts given = counts_on_host
                                  ? CloudCounts{view(host_counts[0]), view(host_counts[1])}
                                  : CloudCounts{*counts[0], *counts[1]};
    chamfer_distance(*clouds[0], *clouds[1], *distances[0], *distances[1], *indices[0], *indices[1],
                     Norm::l2, given, context);

    Values losses(count);
    for (int own = 0; own < 2; ++own) {
      Found expected = {Values(indices[own].size()), Values(indices[own].size(), -1)};
      std::array<std::int64_t, 2> first = {};
      for (std::int64_t pair = 0; pair < count; ++pair) {
        const auto cloud = [&](int side) {
          return Array(DType::float32, {host_counts[side][pair], 2},
                       [&](std::int64_t i) { return clouds[side][first[side] * 2 + i]; });
        };
        const Found found = brute_force<float>(cloud(own), cloud(1 - own));
        std::ranges::copy(found.distances, expected.distances.begin() + first[own]);
        std::ranges::copy(found.indices, expected.indices.begin() + first[own]);
        if (sizes[0][pair] * sizes[1][pair] > 0) {
          losses[pair] +=
              std::reduce(found.distances.begin(), found.distances.end()) / sizes[own][pair];
        }
        for (int side = 0; side < 2; ++side)
          first[side] += stacked ? host_counts[side][pair] : shape_of(side)[1];
      }
      ASSERT_TRUE(distances[own].holds(expected.distances));
      ASSERT_TRUE(indices[own].holds(expected.indices));
    }
    const Array loss(DType::float32, {count});
    chamfer_loss(*clouds[0], *clouds[1], *loss, {.reduction = BatchReduction::none}, given,
                 context);
    ASSERT_TRUE(loss.holds(losses));
  };
  Values many(500);
  std::ranges::generate(many, [&] { return between(0, 2)(0); });
  for (const bool stacked : {false, true}) {
    check({{{31, 0, 1030, 2, 33}, {64, 5, 40, 0, 1}}}, stacked, !stacked);
    check({{{31, 0, 70, 2}, {0, 5, 40, 33}}}, stacked, stacked);
    check({many, {many.rbegin(), many.rend()}}, stacked, true);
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
                            *weights[1], first, second, Norm::l2, {}, context);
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
  chamfer_distance(*x, *x, *dist1, *dist2, *idx1, *idx2, Norm::l2, counts, context);
  EXPECT_TRUE(dist1.holds({0, 0, 0, 0}));
  EXPECT_TRUE(idx1.holds({0, -1, -1, -1}));
  EXPECT_TRUE(dist2.holds({0, 1, INFINITY, INFINITY}));
  EXPECT_TRUE(idx2.holds({0, 0, -1, -1}));

  const Array ones(DType::float32, {2, 2}, between(1, 1));
  const Array grad(DType::float32, {2, 2, 1});
  chamfer_distance_grad(*x, *x, *idx1, *idx2, *ones, *ones, *grad, std::nullopt, Norm::l2, counts,
                        context);
  EXPECT_TRUE(grad.holds({-2, 0, 0, 0}));

  const Array losses(DType::float32, {2});
  chamfer_loss(*x, *x, *losses, {.reduction = BatchReduction::none}, counts, context);
  EXPECT_TRUE(losses.holds({0.5, 0}));
}

TEST_P(Operators, LossGradientFollowsTheOptionsAndShowsAPointThatIsNotFinite) {
  const Array x(DType::float16, {2, 3, 1}, Values{0, 4, NAN, 9, 1, 5});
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
  cuda::switches.short_ways = false;  // brute force takes no scratch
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
