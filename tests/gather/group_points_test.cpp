#include <algorithm>
#include <cmath>

#include "support/support.h"

namespace pointkit::test {
namespace {

// Two padded clouds, of which the second has one centre and one point fewer.
struct Batch {
  static constexpr std::int64_t kRows = 6;

  DType dtype;
  std::int64_t centres;
  std::int64_t slots;
  std::int64_t channels;
  bool channels_first;
  std::vector<std::int64_t> query_counts = {centres, centres - 1};
  std::vector<std::int64_t> point_counts = {kRows, kRows - 1};
  GatherOptions options = {channels_first, {view(query_counts), view(point_counts)}};

  [[nodiscard]] Shape shape(Shape rest) const {
    rest.insert(channels_first ? rest.begin() : rest.end(), channels);
    rest.insert(rest.begin(), 2);
    return rest;
  }

  /// In an array with `size` items for each cloud and channel.
  [[nodiscard]] std::int64_t place(std::int64_t cloud, std::int64_t item, std::int64_t channel,
                                   std::int64_t size) const {
    return channels_first ? (cloud * channels + channel) * size + item
                          : (cloud * size + item) * channels + channel;
  }
};

void check_gathers(const Batch& batch, const std::function<double(std::int64_t)>& small,
                   const Array& idx, const Context& context) {
  const std::int64_t entries = batch.centres * batch.slots;
  const Array features(batch.dtype, batch.shape({Batch::kRows}), small);
  const Array weights(DType::float32, (*idx).shape(), small);
  const Array grad_groups(batch.dtype, batch.shape({batch.centres, batch.slots}), small);
  const Array grad_sums(batch.dtype, batch.shape({batch.centres}), small);
  Values groups(grad_groups.size());
  Values sums(grad_sums.size());
  Values scattered(features.size());
  Values weighted(features.size());
  Values products(idx.size());
  for (std::int64_t i = 0; i < idx.size(); ++i) {
    const std::int64_t cloud = i / entries;
    const std::int64_t centre = i % entries / batch.slots;
    const auto row = static_cast<std::int64_t>(idx[i]);
    if (row < 0 || row >= batch.point_counts[cloud] || centre >= batch.query_counts[cloud])
      continue;
    for (std::int64_t c = 0; c < batch.channels; ++c) {
      const std::int64_t from = batch.place(cloud, row, c, Batch::kRows);
      const std::int64_t member = batch.place(cloud, i % entries, c, entries);
      const std::int64_t sum = batch.place(cloud, centre, c, batch.centres);
      groups[member] = features[from];
      scattered[from] += grad_groups[member];
      sums[sum] += weights[i] * features[from];
      weighted[from] += weights[i] * grad_sums[sum];
      products[i] += features[from] * grad_sums[sum];
    }
  }
  const Array y(batch.dtype, (*grad_groups).shape());
  const Array grad(batch.dtype, (*features).shape());
  group_points(*features, *idx, *y, batch.options, context);
  ASSERT_TRUE(y.holds(groups));
  group_points_grad(*grad_groups, *idx, *grad, std::nullopt, batch.options, context);
  ASSERT_TRUE(grad.holds(scattered));
  const Array mixed(batch.dtype, (*grad_sums).shape());
  const Array grad_weights(DType::float32, (*idx).shape());
  weighted_gather(*features, *idx, *weights, *mixed, batch.options, context);
  ASSERT_TRUE(mixed.holds(sums));
  weighted_gather_grad(*features, *idx, *weights, *grad_sums, *grad, *grad_weights, batch.options,
                       context);
  ASSERT_TRUE(grad.holds(weighted));
  ASSERT_TRUE(grad_weights.holds(products));
}

TEST_P(Operators, GathersAndTheirGradientsMatchPlainLoops) {
  context.check_indices = false;
  for (const bool channels_first : {false, true}) {
    for (const DType dtype : kFloats) {
      for (const auto& [centres, slots, channels] :
           std::vector<std::array<std::int64_t, 3>>{{2, 0, 3},
                                                    {2, 3, 0},
                                                    {1, 1, 1},
                                                    {3, 1, 8},
                                                    {4, 8, 17},
                                                    {70, 5, 3},
                                                    {2, 3, 530},
                                                    {20, 16, 33}}) {
        const Array idx(DType::int32, {2, centres, slots}, between(-2, Batch::kRows));
        check_gathers({dtype, centres, slots, channels, channels_first}, between(-3, 3), idx,
                      context);
      }
    }
  }
}

TEST_P(Operators, TheFusedCallRepeatsTheFirstHitAndZeroesAnEmptyBall) {
  const Array query(DType::float32, {1, 2, 1}, Values{1, 9});
  const Array points(DType::float32, {1, 3, 1}, Values{5, 0, 2});
  const Array idx(DType::int64, {1, 2, 3});
  const Array features(DType::float16, {3}, Values{10, 20, 30});
  const Array grouped(DType::float16, {1, 2, 2, 3});
  const Array grad(DType::float16, {3});
  for (const bool channels_first : {false, true}) {
    const Shape shape = channels_first ? Shape{1, 1, 3} : Shape{1, 3, 1};
    query_and_group(*query, *points, features.from(0, shape), *grouped, *idx, {2}, true,
                    {channels_first}, context);
    EXPECT_TRUE(idx.holds({1, 2, -1, -1, -1, -1}));
    EXPECT_TRUE(grouped.holds(channels_first
                                  ? Values{-0.5, 0.5, -0.5, 0, 0, 0, 20, 30, 20, 0, 0, 0}
                                  : Values{-0.5, 0.5, -0.5, 20, 30, 20, 0, 0, 0, 0, 0, 0}));
    group_points_grad(*grouped, *idx, grad.from(0, shape), 1, {channels_first}, context);
    EXPECT_TRUE(grad.holds({0, 20, 30}));
  }
}

TEST_P(Operators, TheGradientOfQueryAndGroupMatchesAPlainLoop) {
  constexpr std::int64_t kQueries = 35;
  constexpr std::int64_t kPoints = 20;
  constexpr std::int64_t kDims = 3;
  constexpr double kUnit = 2;
  const auto check = [&](DType dtype, std::int64_t slots, std::int64_t channels,
                         bool channels_first) {
    const std::int64_t width = kDims + channels;
    const Array query(dtype, {1, kQueries, kDims}, [](std::int64_t i) { return i == 1 ? NAN : 1; });
    const Array points(dtype, {1, kPoints, kDims}, between(0, 9));
    const Array idx(DType::int64, {1, kQueries, slots}, between(-9, kPoints));
    const Array grad(
        dtype, channels_first ? Shape{1, width, kQueries, slots} : Shape{1, kQueries, width, slots},
        between(-3, 3));
    Values for_query(query.size());
    Values for_points(points.size());
    Values for_features(kPoints * channels);
    std::fill_n(for_query.begin(), kDims, NAN);
    const auto is_hit = [&](std::int64_t entry) { return idx[entry] >= 0 && idx[entry] < kPoints; };
    for (std::int64_t i = 0; i < idx.size() * width; ++i) {
      const std::int64_t c = i % width;
      const std::int64_t slot = i / width % slots;
      const std::int64_t m = i / width / slots;
      const std::int64_t entry = m * slots + (is_hit(m * slots + slot) ? slot : 0);
      if (!is_hit(entry)) continue;
      const auto row = static_cast<std::int64_t>(idx[entry]);
      const double term = grad[(channels_first ? c * kQueries + m : m * width + c) * slots + slot];
      if (c >= kDims) {
        for_features[channels_first ? (c - kDims) * kPoints + row : row * channels + c - kDims] +=
            term;
      } else {
        for_query[m * kDims + c] -= term / kUnit;
        for_points[row * kDims + c] += term / kUnit;
      }
    }
    const Array grad_query(dtype, (*query).shape());
    const Array grad_points(dtype, (*points).shape());
    const Array grad_features(
        dtype, channels_first ? Shape{1, channels, kPoints} : Shape{1, kPoints, channels});
    context.check_indices = false;
    query_and_group_grad(*query, *points, *idx, *grad, {*grad_query, *grad_points, *grad_features},
                         kUnit, {channels_first}, context);
    EXPECT_TRUE(grad_query.holds(for_query));
    EXPECT_TRUE(grad_points.holds(for_points));
    EXPECT_TRUE(grad_features.holds(for_features));
  };
  for (const bool channels_first : {false, true}) {
    check(DType::float16, 5, 17, channels_first);
    check(DType::float32, 33, 0, channels_first);
    check(DType::float32, 0, 2, channels_first);
    check(DType::float64, 1, 4, channels_first);
  }
}

}  // namespace
}  // namespace pointkit::test
