#include <cmath>

#include "support/support.h"

namespace pointkit::test {
namespace {

TEST_P(Operators, VoxelQueryMatchesAPlainLoop) {
  constexpr std::int64_t kQueries = 40;
  constexpr std::int64_t kPoints = 30;
  constexpr std::int64_t kSlots = 6;
  context.check_indices = false;
  for (const std::int64_t length : {1, 9, 70}) {
    const Shape shape = {2, 3, 2, length};
    const Shape reach = {1, 0, length / 2};
    const Array query(DType::float32, {kQueries, 2}, hostile(30));
    const Array points(length == 9 ? DType::float64 : DType::float16, {kPoints, 2}, hostile(30));
    const Array cells(DType::int32, {kQueries, 4},
                      [&](std::int64_t i) { return between(-1, shape[i % 4])(i); });
    const Array grid(length == 9 ? DType::int64 : DType::int32, shape, between(-60, kPoints + 3));
    Values expected;
    for (std::int64_t m = 0; m < kQueries; ++m) {
      for (std::int64_t cell = 0; cell < grid.size(); ++cell) {
        const auto row = static_cast<std::int64_t>(grid[cell]);
        bool is_hit = row >= 0 && row < kPoints;
        for (std::int64_t axis = 3, rest = cell; axis >= 0; rest /= shape[axis--]) {
          const auto centre = static_cast<std::int64_t>(cells[m * 4 + axis]);
          is_hit &= std::abs(rest % shape[axis] - centre) <= (axis > 0 ? reach[axis - 1] : 0);
        }
        if (is_hit &&
            std::hypot(query[2 * m] - points[2 * row], query[2 * m + 1] - points[2 * row + 1]) <= 3)
          expected.push_back(grid[cell]);
      }
      expected.resize((m + 1) * kSlots, -1);
    }
    const Array idx(DType::int32, {kQueries, kSlots});
    voxel_query(*query, *points, *cells, *grid, *idx, {reach, 3}, context);
    EXPECT_TRUE(idx.holds(expected));
  }
}

TEST_P(Operators, EachPointGetsItsCellOrNone) {
  const Array points(DType::float32, {3, 3}, Values{0.5, 1, 2.5, 0, 0, 3, NAN, 0, 0});
  const Array cells(DType::int32, {3, 3});
  voxel_cells(*points, {1, 1, 1}, {0, 0, 0, 3, 3, 3}, *cells, true, context);
  EXPECT_TRUE(cells.holds({2, 1, 0, -1, -1, -1, -1, -1, -1}));
}

}  // namespace
}  // namespace pointkit::test
