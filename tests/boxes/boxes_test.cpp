// The Python tests hold the geometry to independent oracles. These hold every back end to its bits,
// and to plain loops over it.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/boxes/overlap.h"
#include "support/support.h"

namespace pointkit::test {
namespace {

using geometry::Measure;

/// Crowded boxes, of which a few are empty or not finite.
std::function<double(std::int64_t)> crowded_boxes(std::mt19937& random, double spread) {
  return [&random, spread](std::int64_t i) -> double {
    const double unit = std::uniform_real_distribution()(random);
    if (random() % 200 == 0) return random() % 2 == 0 ? 0 : NAN;
    return i % 7 < 2 ? unit * spread : i % 7 == 6 ? unit * 20 - 10 : 1 + 2 * unit;
  };
}

geometry::Box<double> box_at(const Array& boxes, std::int64_t row) {
  geometry::Parameters<double> given;
  for (int i = 0; i < 7; ++i) given[i] = boxes[row * 7 + i];
  return geometry::make_box(given);
}

TEST(Boxes, DirectionsMatchTheLibrary) {
  for (int i = -3000; i <= 3000; ++i) {
    const double yaw = i * std::abs(i) * 0.111;
    const auto box = geometry::make_box<double>({0, 0, 0, 1, 1, 1, yaw});
    ASSERT_NEAR(box.cos, std::cos(yaw), 0x1p-52);
    ASSERT_NEAR(box.sin, std::sin(yaw), 0x1p-52);
  }
}

TEST_P(Operators, OverlapsAndTheirGradientsHaveTheBitsOfTheScalarGeometry) {
  for (const std::int64_t count : {1, 7, 9, 65, 129}) {
    const DType dtype = count % 3 == 0 ? DType::float32 : DType::float64;
    const Array a(dtype, {2, count, 7}, crowded_boxes(random, 6));
    const Array b(dtype, {2, count, 7}, crowded_boxes(random, 6));
    const Array weights(DType::float16, {2, count}, between(1, 5));
    Values all;
    Values paired;
    Values slopes_a;
    Values slopes_b;
    for (std::int64_t i = 0; i < 2 * count; ++i) {
      for (std::int64_t j = 0; j < count; ++j)
        all.push_back(measure(Measure::overlap, box_at(a, i), box_at(b, i / count * count + j)));
      paired.push_back(measure(Measure::iou, box_at(a, i), box_at(b, i)));
      for (const double slope : slopes(Measure::iou, box_at(b, i), box_at(a, i)))
        slopes_a.push_back(slope * weights[i]);
      for (const double slope : slopes(Measure::iou, box_at(a, i), box_at(b, i)))
        slopes_b.push_back(slope * weights[i]);
    }
    const Array overlap(dtype, {2, count, count});
    const Array iou(dtype, {2, count});
    const Array grad_a(dtype, {2, count, 7});
    const Array grad_b(dtype, {2, count, 7});
    box_overlap(*a, *b, *overlap, {}, context);
    box_iou(*a, *b, *iou, {.paired = true}, context);
    box_iou_grad(*a, *b, *weights, *grad_a, *grad_b, false, context);
    EXPECT_TRUE(overlap.holds(all));
    EXPECT_TRUE(iou.holds(paired));
    EXPECT_TRUE(grad_a.holds(slopes_a));
    EXPECT_TRUE(grad_b.holds(slopes_b));
  }
}

TEST_P(Operators, NmsMatchesAGreedyLoop) {
  const auto check = [&](std::int64_t count, double threshold, int last_label, std::int64_t most) {
    const Array boxes(DType::float64, {count, 7}, crowded_boxes(random, 8));
    const Array scores(kFloats[count % 4], {count}, hostile(20));
    const Array labels(DType::int32, {count}, between(0, last_label));
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::int64_t i) {
      return std::tuple(std::isnan(scores[i]), std::isnan(scores[i]) ? 0 : -scores[i], i);
    });
    Values expected;
    for (const std::int64_t box : order) {
      const bool goes = std::ranges::any_of(expected, [&](double kept) {
        const auto other = static_cast<std::int64_t>(kept);
        return labels[other] == labels[box] &&
               measure(Measure::iou, box_at(boxes, other), box_at(boxes, box)) > threshold;
      });
      if (!goes && std::ssize(expected) < most) expected.push_back(static_cast<double>(box));
    }
    const Array idx(DType::int32, {std::ssize(expected)});
    const NmsOptions options = {last_label > 0 ? std::optional(*labels) : std::nullopt, false,
                                most};
    ASSERT_EQ(nms(*boxes, *scores, threshold, *idx, options, context), idx.size());
    EXPECT_TRUE(idx.holds(expected));
  };
  check(0, 0.5, 0, 9);
  check(1, 0.5, 0, 9);
  check(33, 0, 0, 99);
  check(150, 0.1, 2, 999);
  check(199, 0.3, 0, 999);
  check(200, 0.2, 1, 40);
}

/// Two padded clouds.
struct BoxScene {
  static constexpr std::int64_t kBoxes = 35;
  static constexpr std::int64_t kPoints = 150;

  explicit BoxScene(std::mt19937& random)
      : boxes(DType::float32, {2, kBoxes, 7}, crowded_boxes(random, 5)),
        points(DType::float16, {2, kPoints, 4}, [&](std::int64_t /*i*/) {
          return random() % 99 == 0 ? NAN : std::uniform_real_distribution(0.0, 4.0)(random);
        }) {}

  [[nodiscard]] geometry::Place<double> point(std::int64_t row) const {
    return {points[row * 4], points[row * 4 + 1], points[row * 4 + 2]};
  }

  /// Calls `body(row of the point, row of the box)` for each that holds it, point by point.
  void for_each_hit(const std::function<void(std::int64_t, std::int64_t)>& body) const {
    for (std::int64_t row = 0; row < 2 * kPoints; ++row) {
      const std::int64_t cloud = row / kPoints;
      if (static_cast<double>(row % kPoints) >= point_counts[cloud]) continue;
      for (std::int64_t i = 0; static_cast<double>(i) < box_counts[cloud]; ++i) {
        const auto box = box_at(boxes, cloud * kBoxes + i);
        if (is_solid(box) && holds(box, point(row))) body(row, cloud * kBoxes + i);
      }
    }
  }

  Array boxes;
  Array points;
  Array point_counts = {DType::int32, {2}, Values{kPoints, 40}};
  Array box_counts = {DType::int64, {2}, Values{3, kBoxes}};
  BoxCounts counts = {*point_counts, *box_counts};
};

TEST_P(Operators, PointsAndBoxesFindEachOther) {
  constexpr std::int64_t kSlots = 3;
  constexpr auto kBoxes = BoxScene::kBoxes;
  constexpr auto kPoints = BoxScene::kPoints;
  const BoxScene scene(random);
  const Array first(DType::int32, {2, kPoints});
  const Array mask(DType::boolean, {2, kPoints, kBoxes});
  const Array idx(DType::int64, {2, kBoxes, kSlots});
  const Array sizes(DType::int64, {2, kBoxes});
  Values firsts(first.size(), -1);
  Values flags(mask.size());
  Values slots(idx.size(), -1);
  Values held(sizes.size());
  scene.for_each_hit([&](std::int64_t row, std::int64_t box) {
    if (firsts[row] < 0) firsts[row] = static_cast<double>(box % kBoxes);
    flags[row * kBoxes + box % kBoxes] = 1;
    const auto slot = static_cast<std::int64_t>(held[box]++);
    if (slot < kSlots) slots[box * kSlots + slot] = static_cast<double>(row % kPoints);
  });
  ASSERT_GT(std::ranges::max(held), kSlots);
  points_in_boxes(*scene.points, *scene.boxes, *first, scene.counts, context);
  points_in_boxes(*scene.points, *scene.boxes, *mask, scene.counts, context);
  box_query(*scene.boxes, *scene.points, *idx, *sizes, scene.counts, context);
  EXPECT_TRUE(first.holds(firsts));
  EXPECT_TRUE(mask.holds(flags));
  EXPECT_TRUE(idx.holds(slots));
  EXPECT_TRUE(sizes.holds(held));
}

TEST_P(Operators, AMarginLetsPointsInButMovesNoWall) {
  const Array box(DType::float32, {1, 7}, Values{0, 0, 0, 4, 2, 2, 0});
  const Array points(DType::float32, {4, 3},
                     Values{-2.25, 0, 0, -1.125, 0, 0, 1, 1.25, 0, 3, 0, 0});
  const Array features(DType::float32, {4, 1}, Values{1, 2, 4, 8});
  const Array y(DType::float32, {1, 4, 1, 1, 1});
  roi_pool(*box, *points, *features, *y, {.reduce = Reduce::sum, .margin = {0.5, 0.5, 0}}, context);
  EXPECT_TRUE(y.holds({3, 0, 0, 4}));
}

TEST_P(Operators, RoiPoolAndItsGradientMatchAPlainLoop) {
  constexpr std::int64_t kChannels = 33;
  constexpr std::int64_t kMostPoints = 2;
  constexpr geometry::Cells kCells = {2, 1, 2};
  const BoxScene scene(random);
  for (const Reduce reduce : {Reduce::max, Reduce::mean}) {
    const Array features(DType::float32, {2, BoxScene::kPoints, kChannels}, between(-3, 3));
    const Array grad_y(DType::float32, {2, BoxScene::kBoxes, 2, 1, 2, kChannels}, between(1, 9));
    std::vector<std::vector<std::int64_t>> members(grad_y.size() / kChannels);
    scene.for_each_hit([&](std::int64_t row, std::int64_t box) {
      auto& cell =
          members[box * kCells.count() + kCells.of(box_at(scene.boxes, box), scene.point(row))];
      if (std::ssize(cell) < kMostPoints) cell.push_back(row);
    });
    Values pooled(grad_y.size());
    Values spread(features.size());
    const Array moves(DType::float32, (*features).shape(), between(-9, 9));
    Values moved(grad_y.size());
    for (std::int64_t i = 0; i < grad_y.size(); ++i) {
      std::vector<std::int64_t> rows = members[i / kChannels];
      const auto feature = [&](std::int64_t row) {
        return features[row * kChannels + i % kChannels];
      };
      if (reduce == Reduce::max && !rows.empty()) rows = {std::ranges::max(rows, {}, feature)};
      for (const std::int64_t row : rows) {
        pooled[i] += feature(row) / static_cast<double>(rows.size());
        moved[i] += moves[row * kChannels + i % kChannels] / static_cast<double>(rows.size());
        spread[row * kChannels + i % kChannels] += grad_y[i] / static_cast<double>(rows.size());
      }
    }
    const Array y(DType::float32, (*grad_y).shape());
    const Array grad(DType::float32, (*features).shape());
    const RoiPoolOptions options = {reduce, kMostPoints, scene.counts};
    roi_pool(*scene.boxes, *scene.points, *features, *y, options, context);
    roi_pool_grad(*scene.boxes, *scene.points, *features, *grad_y, *grad, options, context);
    EXPECT_TRUE(y.holds(pooled));
    EXPECT_TRUE(grad.holds(spread));
    roi_pool(*scene.boxes, *scene.points, *moves, *y,
             {reduce, kMostPoints, scene.counts, *features}, context);
    EXPECT_TRUE(y.holds(moved));
  }
}

}  // namespace
}  // namespace pointkit::test
