#include <algorithm>
#include <cmath>

#include "support/support.h"

namespace pointkit::test {
namespace {

// The tests use small whole numbers, whose distances are exact in any dtype.
double distance(const Array& a, std::int64_t i, const Array& b, std::int64_t j,
                Norm norm = Norm::l2) {
  const std::int64_t dims = (*a).extent(-1);
  double sum = 0;
  for (std::int64_t axis = 0; axis < dims; ++axis) {
    const double offset = a[i * dims + axis] - b[j * dims + axis];
    sum += norm == Norm::l1 ? std::abs(offset) : offset * offset;
  }
  return sum;
}

bool is_finite(const Array& cloud, std::int64_t row) {
  return distance(cloud, row, cloud, row) == 0;
}

struct Rule {
  Norm norm = Norm::l2;
  std::optional<Ball> ball = std::nullopt;
  BallOrder order = BallOrder::nearest;
};

void check_search(const Array& query, const Array& points, const Searched& searched, std::int64_t k,
                  const Rule& rule, const Context& context) {
  const std::int64_t count = (*query).extent(0);
  const Array dist((*query).dtype() == DType::float64 ? DType::float64 : DType::float32,
                   {count, k});
  const Array idx(k % 2 == 0 ? DType::int32 : DType::int64, {count, k});
  if (rule.ball) {
    ball_query(*query, searched, *dist, *idx, *rule.ball, rule.order, {}, context);
  } else {
    knn(*query, searched, *dist, *idx, rule.norm, {}, context);
  }
  const Ball ball = rule.ball.value_or(Ball{INFINITY});
  Values distances;
  Values indices;
  for (std::int64_t i = 0; i < count; ++i) {
    std::vector<std::pair<double, double>> hits;
    for (std::int64_t j = 0; j < (*points).extent(0); ++j) {
      const double apart = distance(query, i, points, j, rule.norm);
      if (apart >= ball.min_radius * ball.min_radius && apart < ball.radius * ball.radius)
        hits.emplace_back(apart, j);
    }
    if (rule.order == BallOrder::nearest) std::ranges::sort(hits);
    hits.resize(k, {is_finite(query, i) ? INFINITY : NAN, -1});
    for (const auto& [apart, index] : hits) {
      distances.push_back(apart);
      indices.push_back(index);
    }
  }
  ASSERT_TRUE(idx.holds(indices));
  ASSERT_TRUE(dist.holds(distances));
}

TEST_P(Operators, NeighboursMatchASort) {
  int turn = 0;
  for (const std::int64_t dims : {1, 2, 3, 5, 33}) {
    for (const std::int64_t size : {0, 17, 1100}) {
      const DType dtype = kFloats[turn++ % 4];
      const Array query(dtype, {35, dims}, hostile(dims * 9));
      const Array points(dtype, {size, dims}, hostile(dims * 9));
      const Index index(*points, std::nullopt, context);
      check_search(query, points, *points, 1, {Norm::l1}, context);
      check_search(query, points, *points, 18, {Norm::l1}, context);
      check_search(query, points, *points, 40, {}, context);
      check_search(query, points, index, 131, {}, context);
      check_search(query, points, index, 5, {.ball = Ball{3, 1}}, context);
      for (const std::int64_t k : {0, 1, 130}) {
        check_search(query, points, *points, k,
                     {.ball = Ball{dims > 5 ? 16.0 : 3.0}, .order = BallOrder::index}, context);
      }
    }
  }
}

// On a GPU even a few queries then take an index, and a warp for each.
TEST_P(Operators, NeighboursInALargeCloudMatchASort) {
  for (const auto& [dtype, dims] : {std::pair(DType::float32, 3), std::pair(DType::float64, 4)}) {
    const Array query(dtype, {6, dims}, hostile(15));
    const Array points(dtype, {66'000, dims},
                       [&](std::int64_t i) { return hostile(900)(i) + between(-6, 6)(i); });
    const Index index(*points, std::nullopt, context);
    for (const std::int64_t k : {1, 32, 33, 128}) {
      check_search(query, points, index, k, {k == 33 ? Norm::l1 : Norm::l2}, context);
      check_search(query, points, index, k, {.ball = Ball{2, 1}, .order = BallOrder::index},
                   context);
    }
  }
}

TEST_P(Operators, LongListsOfNeighboursMatchASort) {
  if (on_gpu()) GTEST_SKIP() << "the GPU has no such lists";
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Array query(dtype, {3, 3}, between(-9, 9));
    const Array points(dtype, {5000, 3}, between(-20, 20));
    for (const std::int64_t k : {33, 97, 1000, 4096, 4097}) {
      check_search(query, points, *points, k, {}, context);
      for (const BallOrder order : {BallOrder::index, BallOrder::nearest})
        check_search(query, points, *points, k, {.ball = Ball{30, 15}, .order = order}, context);
    }
  }
}

TEST_P(Operators, ACloudCanBeItsOwnQueries) {
  const Array points(DType::float32, {70, 3}, hostile(27));
  for (const std::int64_t k : {1, 16}) check_search(points, points, *points, k, {}, context);
}

TEST_P(Operators, AnIndexIsASnapshotWithItsOwnCounts) {
  const std::vector<int> counts = {1, 2};
  const Index index(*Array(DType::float32, {2, 2, 1}, Values{5, 0, 7, 1}), view(counts), context);
  const Array query(DType::float64, {2, 2, 1}, between(0, 0));
  const Array dist(DType::float64, {2, 2, 2});
  const Array idx(DType::int32, {2, 2, 2});
  knn(*query, index, *dist, *idx, Norm::l2, {view(counts)}, context);
  EXPECT_TRUE(dist.holds({25, INFINITY, 0, 0, 1, 49, 1, 49}));
  EXPECT_TRUE(idx.holds({0, -1, -1, -1, 1, 0, 1, 0}));
  EXPECT_THROW(knn(*query, index, *dist, *idx, Norm::l2, {.y = view(counts)}, context), ValueError);
}

TEST_P(Operators, TheGradientOfNeighbourDistancesMatchesAPlainLoop) {
  context.check_indices = false;
  for (const std::int64_t k : {0, 1, 40}) {
    for (const Norm norm : {Norm::l1, Norm::l2}) {
      const Array query(DType::float32, {9, 5}, between(-3, 3));
      const Array points(DType::float16, {4, 5}, between(-3, 3));
      const Array idx(DType::int32, {9, k}, between(-2, 4));
      const Array grad(DType::float32, {9, k}, between(-3, 3));
      Values for_query(query.size());
      Values for_points(points.size());
      for (std::int64_t i = 0; i < idx.size() * 5; ++i) {
        if (idx[i / 5] < 0 || idx[i / 5] > 3) continue;
        const std::int64_t from = i / 5 / k * 5 + i % 5;
        const std::int64_t to = static_cast<int>(idx[i / 5]) * 5 + i % 5;
        const double offset = query[from] - points[to];
        const double term =
            grad[i / 5] * (norm == Norm::l2 ? 2 * offset : std::clamp(offset, -1.0, 1.0));
        for_query[from] += term;
        for_points[to] -= term;
      }
      const Array grad_query(DType::float32, {9, 5});
      const Array grad_points(DType::float16, {4, 5});
      knn_grad(*query, *points, *idx, *grad, *grad_query, *grad_points, norm, {}, context);
      EXPECT_TRUE(grad_query.holds(for_query));
      EXPECT_TRUE(grad_points.holds(for_points));
    }
  }
}

TEST_P(Operators, SamplingMatchesAPlainLoop) {
  const auto check = [&](const Array& points, std::int64_t k) {
    const std::int64_t size = (*points).extent(0);
    Values left(size);
    for (std::int64_t i = 0; i < size; ++i) left[i] = is_finite(points, i) ? INFINITY : -1;
    Values expected(k, -1);
    for (std::int64_t slot = 0; slot < k && size > 0 && std::ranges::max(left) >= 0; ++slot) {
      const std::int64_t pick = slot == 0 && left[size / 2] > 0
                                    ? size / 2
                                    : std::ranges::max_element(left) - left.begin();
      for (std::int64_t i = 0; i < size; ++i)
        left[i] = std::fmin(left[i], distance(points, i, points, pick));
      left[pick] = -1;
      expected[slot] = static_cast<double>(pick);
    }
    const Array idx(DType::int32, {k});
    farthest_point_sample(*points, *idx, {.start = size / 2}, context);
    ASSERT_TRUE(idx.holds(expected));
  };
  for (const std::int64_t dims : {1, 2, 3, 4}) {
    for (const std::int64_t size : {0, 1, 16, 33, 129})
      check({kFloats[dims - 1], {size, dims}, hostile(5)}, 70);
  }
  check({DType::float32, {9000, 3}, between(-99, 99)}, 20);
  for (const std::int64_t size : {1024, 1025, 4097})
    check({kFloats[size % 3 + 1], {size, 5}, hostile(50)}, 9);
}

TEST_P(Operators, DistinctSamplesEndOnceOnlyCopiesAreLeft) {
  for (const std::int64_t size : {6, 17'000}) {
    Values values(size, 1);
    values[4] = 7;
    const Array points(DType::float32, {size, 1}, values);
    const Array idx(DType::int32, {3});
    farthest_point_sample(*points, *idx, {.distinct = true}, context);
    EXPECT_TRUE(idx.holds({0, 4, -1}));
  }
}

TEST_P(Operators, SamplingTakesACountAndAStartForEachCloud) {
  const Array points(DType::float32, {6, 1}, Values{0, 1, 5, 2, 9, 3});
  const Array counts(DType::int32, {3}, Values{3, 0, 3});
  const Array idx(DType::int64, {6});
  farthest_point_sample(*points, *idx, {.k = {2, 1, 3}, .starts = {1, 0, 2}, .counts = *counts},
                        context);
  EXPECT_TRUE(idx.holds({1, 2, -1, 2, 1, 0}));
}

}  // namespace
}  // namespace pointkit::test
